// Redrive and discard.

import { read, writeInShares } from "../core/api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { absoluteText } from "../ui/time.js";
import { announce, warn } from "../ui/toast.js";
import { button, count } from "../ui/widgets.js";

/** @import { DeadLetter, Page } from "../core/types.js" */
/** @typedef {{ destination?: string, since?: string }} Filter */

const MAX_KEYS_PER_CALL = 1_000;
/** Counting reads every letter, payload and all, so beyond this many the API is given the filter instead. */
const MOST_COUNTED = 10_000;

const WAYS = {
  redrive: {
    verb: "Redrive",
    done: "Redrove",
    effect:
      "Each is sent again under the same delivery key, with a fresh budget of attempts. An email or SMS whose outcome was unknown may reach its reader twice.",
  },
  discard: {
    verb: "Discard",
    done: "Discarded",
    effect: "Each is marked cancelled and is never sent. This cannot be undone.",
  },
};

/** @param {string[]} keys */
export function settleSelectedButtons(keys) {
  return [
    button("Redrive selected", () => settle("redrive", { keys }), { class: "primary" }),
    button("Discard selected", () => settle("discard", { keys }), { class: "danger" }),
  ];
}

/** @param {() => Filter} filter Read at the press, because the list on screen may be of an earlier filter. */
export function settleAllButtons(filter) {
  return [
    button("Redrive all", () => settle("redrive", { filter: filter() }), { class: "primary" }),
    button("Discard all", () => settle("discard", { filter: filter() }), { class: "danger" }),
  ];
}

/** @param {Filter} filter */
function describe({ destination, since }) {
  const where = destination ? ` for ${destination}` : "";
  return since ? `${where} since ${absoluteText(Date.parse(since))}` : where;
}

/**
 * The keys of the letters that match, or nothing if there are too many to count.
 * @param {Filter} filter
 * @param {AbortSignal} stop
 */
async function keysOf(filter, stop) {
  /** @type {string[]} */
  const keys = [];
  /** @type {string | null} */
  let cursor = null;
  do {
    stop.throwIfAborted();
    /** @type {Page<DeadLetter>} */
    const page = await read("v1/dead-letters", { ...filter, limit: MAX_KEYS_PER_CALL, cursor });
    keys.push(...page.items.map(({ key }) => key));
    cursor = page.next_cursor;
    // A change cannot be filtered by time, so under that filter only keys will do.
    if (keys.length > MOST_COUNTED && !filter.since) return undefined;
  } while (cursor);
  return keys;
}

/** @param {string[]} keys */
function selectionsOf(keys) {
  const selections = [];
  for (let at = 0; at < keys.length; at += MAX_KEYS_PER_CALL) {
    selections.push({ keys: keys.slice(at, at + MAX_KEYS_PER_CALL) });
  }
  return selections;
}

/**
 * Acts on the letters that it counted, so that one that dies while the dialog is open is left alone.
 * @param {keyof typeof WAYS} how
 * @param {{ keys?: string[], filter?: Filter }} chosen One of the two.
 */
function settle(how, { keys, filter = {} }) {
  const { verb, done, effect } = WAYS[how];
  const progress = h("p", { class: "muted", role: "status" });
  /** @type {Set<string>} */
  const settled = new Set();

  /** @param {AbortSignal} closed */
  async function countLetters(closed) {
    progress.textContent = "Counting them…";
    keys = await keysOf(filter, closed).finally(() => (progress.textContent = ""));
    if (keys?.length === 0) throw new Error(`There are no dead letters${describe(filter)}.`);
    const howMany = keys ? count(keys.length, "dead letter") : `more than ${count(MOST_COUNTED, "dead letter")}`;
    return `${verb} ${howMany}${describe(filter) || " across all destinations"}?`;
  }

  /**
   * @param {AbortSignal} closed
   * @returns {Promise<boolean>} Whether it came to the end.
   */
  async function settleRest(closed) {
    const byFilter = filter.destination ? { destination: filter.destination } : { all: true };
    const selections = keys ? selectionsOf(keys.filter((key) => !settled.has(key))) : [byFilter];
    for (const selection of selections) {
      if (closed.aborted) return false;
      let finished = false;
      for await (const share of writeInShares("POST", `v1/dead-letters/${how}`, closed, selection)) {
        for (const key of share.keys) settled.add(key);
        finished = !share.next_cursor;
        progress.textContent = `${done} ${settled.size.toLocaleString("en")} so far. Close this to stop.`;
      }
      if (!finished) return false;
    }
    return true;
  }

  ask({
    title: keys ? `${verb} ${count(keys.length, "dead letter")}?` : `${verb} the dead letters${describe(filter)}?`,
    verb,
    danger: how === "discard",
    body: [h("p", {}, effect), !keys && h("p", {}, "That includes those that are not shown on this page."), progress],
    prepare: keys ? undefined : countLetters,
    async submit(closed) {
      const finished = await settleRest(closed);
      const news = `${done} ${count(settled.size, "dead letter")}.`;
      if (finished) announce(news);
      else warn(`Stopped. ${news} The others are as they were.`);
    },
  });
}
