import { h } from "./dom.js";
import { button, notice, problem } from "./widgets.js";

const GOOD_NEWS_MS = 5_000;

/** @param {HTMLElement} message */
function show(message) {
  message.classList.add("toast");
  message.append(button("Dismiss", () => message.remove(), { class: "quiet icon-only", icon: "close" }));
  document.getElementById("toasts")?.append(message);
  return message;
}

/**
 * Says that a change was made. If deliveries had already started, it says so too and stays until it is dismissed.
 * @param {string} news
 * @param {string[]} [inFlight]
 */
export function announce(news, inFlight = []) {
  if (inFlight.length > 0) {
    warn(news, inFlight);
    return;
  }
  document.querySelector(".toast.good")?.remove();
  const message = show(notice("good", h("p", {}, news)));
  setTimeout(() => message.remove(), GOOD_NEWS_MS);
}

/**
 * Says that a change did less, or more, than the operator may think. It stays until it is dismissed.
 * @param {string} news
 * @param {string[]} [inFlight]
 */
export function warn(news, inFlight = []) {
  const keys = inFlight.map((key) => h("p", {}, h("code", {}, key)));
  const preface = keys.length > 0 && h("p", {}, "Already in flight, and may still arrive:");
  show(notice("warn", h("strong", {}, news), preface, ...keys));
}

/** @param {unknown} error */
export function reportFailure(error) {
  show(problem(error));
}

/**
 * For an action that has no form to show its failure in.
 * @param {() => Promise<unknown>} act
 */
export function reportingFailure(act) {
  return () => act().catch(reportFailure);
}
