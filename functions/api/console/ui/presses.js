// One gesture is one press. The first half of a double click can put another button under the pointer: Resume where
// Pause was, a dialog's Delete, or whatever a dialog had covered. A key that is held down does the same with the focus.

/** @param {Event} event */
function isOnButton({ target }) {
  return target instanceof Element && target.closest("button:not(.repeats)") !== null;
}

export function ignoreRepeatedPresses() {
  /** @param {Event} event */
  function ignore(event) {
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener("click", (event) => event.detail > 1 && isOnButton(event) && ignore(event), { capture: true });
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && isOnButton(event) && ignore(event), {
    capture: true,
  });
}
