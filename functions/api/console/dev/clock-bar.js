// The dev clock, above every page.

import { write } from "../core/api.js";
import { now } from "../core/clock.js";
import { emit, on } from "../core/events.js";
import { h } from "../ui/dom.js";
import { durationOf, input } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { absoluteText } from "../ui/time.js";
import { reportingFailure } from "../ui/toast.js";
import { button } from "../ui/widgets.js";
import { devStatus, isReachable, pollDev } from "./status.js";

const STEPS = ["1m", "15m", "1h", "1d", "7d"];
/** The reply comes only when everything on the way has run. */
const ADVANCE_TIMEOUT_MS = 600_000;

/** @param {AbortSignal} signal */
export function clockBar(signal) {
  const time = h("strong", { role: "timer" });
  const mode = h("span");
  const custom = input({ required: true, placeholder: "2h 30m", "aria-label": "Advance by" });
  const form = h("form", {}, custom, h("button", { class: "button repeats" }, "Advance"));
  const steps = STEPS.map((step) => button(`+${step}`, () => advance(step), { class: "repeats" }));
  const bar = h(
    "section",
    { class: "clock-bar", "aria-label": "Dev clock" },
    h("div", { class: "line" }, icon("clock"), time, mode),
    h(
      "div",
      { class: "actions" },
      h("div", { class: "steps", role: "group", "aria-label": "Advance the clock" }, steps),
      form,
    ),
  );
  let moves = 0;
  let lastMove = Promise.resolve();

  /**
   * Clicks queue up, so that three on "+1d" always make three days.
   * @param {string | number | undefined} by
   */
  function advance(by) {
    const move = reportingFailure(() =>
      write("POST", "dev/clock", { body: { advance: by }, timeoutMs: ADVANCE_TIMEOUT_MS }),
    );
    moves += 1;
    draw();
    lastMove = lastMove.then(async () => {
      await move();
      await pollDev();
      moves -= 1;
      draw();
      emit("changed");
    });
  }

  function draw() {
    time.textContent = absoluteText(now());
    const [tone, label] = !isReachable()
      ? ["bad", "no answer"]
      : moves > 0
        ? ["info", "advancing"]
        : ["plain", `dev clock ${devStatus()?.clock}`];
    mode.className = `badge ${tone}`;
    mode.textContent = label;
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    advance(durationOf(custom));
  });
  on("tick", draw, signal);
  on("status", draw, signal);
  draw();
  return bar;
}
