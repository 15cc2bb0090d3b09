// Changes to one reminder or hold. Each names the version on screen, so it never overwrites a change that the operator
// has not seen.

import { guards, read, timerPath, write } from "../core/api.js";
import { allDestinations } from "../core/listing.js";
import { ask } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { announce, reportingFailure } from "../ui/toast.js";
import { button, count, notice } from "../ui/widgets.js";
import { contentFields } from "./fields.js";
import { move, undoMove } from "./move.js";

/** @import { Occurrence, Page, Timer } from "../core/types.js" */

const ENDINGS = {
  cancel: {
    verb: "Cancel reminder",
    done: "Cancelled",
    effect:
      "No attempt starts after this, and a series ends here. Its retries stop, and its dead letters are discarded.",
  },
  confirm: {
    verb: "Confirm hold",
    done: "Confirmed",
    effect: "The hold ends as confirmed. It will not expire, and nothing is sent.",
  },
  release: {
    verb: "Release hold",
    done: "Released",
    effect: "The hold ends as released. It will not expire, and nothing is sent.",
  },
};

/** @param {Timer} timer */
export function actionsFor(timer) {
  const changes = [
    button("Move", () => move(timer)),
    timer.snoozed && button("Undo move", () => undoMove(timer)),
    button(
      "Edit",
      reportingFailure(() => edit(timer)),
    ),
  ];
  if (timer.state === "held") {
    return [button("Confirm", () => end(timer, "confirm")), button("Release", () => end(timer, "release")), ...changes];
  }
  if (timer.type === "hold" || timer.state === "cancelled") return [];
  if (timer.state === "delivered" || timer.state === "skipped") return [button("Schedule again", () => move(timer))];
  return [...changes, button("Cancel", () => end(timer, "cancel"), { class: "danger" })];
}

/** @param {Timer} timer */
async function edit(timer) {
  const content = contentFields(await allDestinations(), timer);
  const headers = guards(timer);
  ask({
    title: `Edit ${timer.id}`,
    verb: "Save",
    body: [content.element],
    async submit() {
      const edited = await write("PATCH", timerPath(timer), { headers, body: content.value() });
      announce(`Saved ${timer.id}.`, edited.in_flight);
    },
  });
}

/**
 * A series shows only its next occurrence, so the earlier ones that a cancel takes with it are looked up.
 * @param {Timer} timer
 */
async function lossesOfCancelling(timer) {
  /** @type {Page<Occurrence> | null} */
  const history = await read(`${timerPath(timer)}/deliveries`, { limit: 1000 }).catch(() => null);
  if (!history) return notice("warn", h("p", {}, "Its history could not be read, so it may have dead letters."));
  const atLeast = history.next_cursor ? "at least " : "";
  const dead = history.items.filter(({ state }) => state === "dead").length;
  const retrying = history.items.filter(({ state }) => state === "retrying").length;
  if (dead + retrying === 0) return null;
  return notice(
    "warn",
    dead > 0 && h("p", {}, `This discards ${atLeast}${count(dead, "dead letter")}, with no way to redrive later.`),
    retrying > 0 && h("p", {}, `This stops the retries of ${atLeast}${count(retrying, "occurrence")}.`),
  );
}

/**
 * @param {Timer} timer
 * @param {keyof typeof ENDINGS} how
 */
function end(timer, how) {
  const { verb, done, effect } = ENDINGS[how];
  const headers = guards(timer);
  const losses = h("div", { class: "failure" });
  ask({
    title: `${verb} ${timer.id}?`,
    verb,
    danger: how !== "confirm",
    body: [h("p", {}, effect), losses],
    prepare: how === "cancel" ? async () => fill(losses, await lossesOfCancelling(timer)) : undefined,
    async submit() {
      const path = timerPath(timer);
      const ended = await (how === "cancel"
        ? write("DELETE", path, { headers })
        : write("POST", `${path}/${how}`, { headers }));
      announce(`${done} ${timer.id}.`, ended.in_flight);
    },
  });
}
