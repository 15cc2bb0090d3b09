// The fields that scheduling, moving and editing have in common.

import { now } from "../core/clock.js";
import { indent } from "../core/json.js";
import { delayMs, instantMs } from "../core/time-input.js";
import { h } from "../ui/dom.js";
import { choice, durationOf, field, group, input, newId, reveal, row, textArea, textOf } from "../ui/forms.js";
import { shownZone } from "../ui/time.js";

/** @import { Destination, Timer } from "../core/types.js" */

/**
 * @param {HTMLInputElement} control
 * @param {string} [hint]
 */
export function zoneField(control, hint) {
  const zones = h(
    "datalist",
    { id: newId() },
    Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)),
  );
  control.setAttribute("list", zones.id);
  const element = field("Time zone", control, hint);
  element.append(zones);
  return element;
}

/** @param {string | null} [knownZone] */
export function whenFields(knownZone) {
  const delay = input({ required: true, placeholder: "15m" });
  const at = input({ required: true, type: "datetime-local", step: 1 });
  const zone = input({ required: true, value: knownZone ?? shownZone() });
  const after = group(field("From now", delay, "Such as 90s, 15m, 2h 30m or 7d."));
  const fixed = group(row(field("Date and time", at), zoneField(zone)));
  const mode = choice("When", { in: "After a delay", at: "At a time" }, update);
  function update() {
    reveal(after, mode.value() === "in");
    reveal(fixed, mode.value() === "at");
  }
  update();

  const value = () => (mode.value() === "in" ? { in: durationOf(delay) } : { at: at.value, time_zone: textOf(zone) });
  /** Nothing if what is typed cannot be read here. */
  function dueMs() {
    if (mode.value() === "at") return instantMs(at.value, zone.value.trim());
    const ms = delayMs(delay.value);
    return ms === undefined ? undefined : now() + ms;
  }
  return {
    element: group(mode.element, after, fixed),
    value,
    dueMs,
    isEmpty: () => !textOf(mode.value() === "in" ? delay : at),
    valueWithoutZone() {
      if (mode.value() === "in") return value();
      const ms = dueMs();
      if (ms === undefined) throw new Error(`“${zone.value}” is not a time zone. Choose one such as Europe/Paris.`);
      return { at: new Date(ms).toISOString() };
    },
    /** @param {"in" | "at"} [only] Without it, either may be chosen. */
    fixMode(only) {
      mode.element.hidden = Boolean(only);
      if (only) mode.choose(only);
      update();
    },
  };
}

/**
 * @param {Destination[]} destinations
 * @param {Timer} [timer] The one that is being edited.
 */
export function contentFields(destinations, timer) {
  const names = new Set([...destinations.map(({ name }) => name), ...(timer ? [timer.destination] : [])]);
  const chosen = timer?.destination ?? "default";
  const destination = h(
    "select",
    { required: true },
    [...names].map((name) => new Option(name, name, false, name === chosen)),
  );
  const tags = input({ value: timer?.tags.join(", "), placeholder: "booking-9, trial" });
  const payload = textArea(indent(timer?.payload ?? ""), '{"text": "Your table is ready"}');
  return {
    element: group(
      row(
        field("Destination", destination, names.size > 0 ? "" : "Add one under Destinations first."),
        field("Tags", tags),
      ),
      field("Payload", payload, "Any JSON. Numbers are sent exactly as you write them."),
    ),
    value: () => ({
      destination: destination.value,
      tags: tags.value.split(/[\s,]+/).filter(Boolean),
      // In an edit, a payload that was not touched is left out, and one that was emptied is cleared.
      payload: payload.value === payload.defaultValue ? undefined : (textOf(payload) ?? "null"),
    }),
  };
}
