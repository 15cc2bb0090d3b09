import { fill, h, rememberFocus } from "./dom.js";
import { newId, submittingForm } from "./forms.js";
import { reportFailure } from "./toast.js";
import { button, problem } from "./widgets.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {import("./dom.js").Child[]} body
 * @property {string} verb The label of the button that submits.
 * @property {boolean} [danger]
 * @property {boolean} [staysOpen] For a dialog that shows its own result.
 * @property {(closed: AbortSignal) => Promise<string | void>} [prepare] Finds out what is at stake, and may return a
 * better title. The dialog cannot be submitted until it has succeeded.
 * @property {(closed: AbortSignal) => Promise<unknown>} submit If it throws, the dialog stays and shows why.
 */

/** @param {Question} question */
export function ask({ title, body, verb, danger, staysOpen, prepare, submit }) {
  // A second click can land while the first is still fetching what its dialog needs.
  if (document.querySelector("dialog[open]")) return;
  const titleId = newId();
  const heading = h("h2", { id: titleId }, title);
  const dialog = h("dialog", { "aria-labelledby": titleId }, heading);
  const proceed = h("button", { class: `button primary ${danger ? "danger" : ""}`, disabled: Boolean(prepare) }, verb);
  const unprepared = h("div", { class: "failure" });
  const closing = new AbortController();
  const form = submittingForm({
    body: [...body, prepare && unprepared],
    // With no field before it, "Close" takes the focus, so a stray Enter destroys nothing.
    footer: [button("Close", () => dialog.close()), proceed],
    async submit() {
      await submit(closing.signal).catch((error) => {
        if (dialog.open) throw error;
        reportFailure(error);
      });
      if (!staysOpen) dialog.close();
    },
  });
  dialog.append(form);
  const opener = document.activeElement;
  const restoreFocus = rememberFocus(document.querySelector("main") ?? document.body);
  dialog.addEventListener("close", () => {
    closing.abort();
    dialog.remove();
    // The browser gives focus back to the opener, unless a refresh has replaced it meanwhile.
    if (!opener?.isConnected) restoreFocus();
  });
  document.body.append(dialog);
  dialog.showModal();
  prepare?.(closing.signal).then(
    (betterTitle) => {
      heading.textContent = betterTitle ?? title;
      proceed.disabled = false;
    },
    (error) => fill(unprepared, problem(error)),
  );
}
