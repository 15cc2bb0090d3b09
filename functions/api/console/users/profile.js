import { ifMatch, readIfPresent, userPath, write, writeInShares } from "../core/api.js";
import { ask } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { field, input, row, textOf } from "../ui/forms.js";
import { region } from "../ui/region.js";
import { announce, warn } from "../ui/toast.js";
import { button, count, facts } from "../ui/widgets.js";
import { zoneField } from "./fields.js";

/** @import { Profile } from "../core/types.js" */

/**
 * @param {AbortSignal} signal
 * @param {string} user
 */
export function profilePanel(signal, user) {
  /** @param {Profile | null} profile */
  function draw(profile) {
    const hours = profile?.quiet_hours;
    const summary = profile
      ? facts({
          "Time zone": profile.time_zone ?? "None",
          "Quiet hours": hours ? `${hours.from} to ${hours.to}` : "None",
          Email: profile.email ?? "None",
          Phone: profile.phone ?? "None",
        })
      : h(
          "p",
          { class: "muted" },
          "No profile. One is needed only for a default time zone, quiet hours, email or SMS.",
        );
    const actions = [
      button(profile ? "Edit profile" : "Add profile", () => edit(user, profile)),
      button("Erase user", () => erase(user), { class: "danger" }),
    ];
    return h("div", { class: "profile" }, summary, h("div", { class: "actions" }, actions));
  }
  return h(
    "section",
    { class: "card", "aria-label": "Profile" },
    region(signal, () => readIfPresent(userPath(user)), draw).element,
  );
}

/**
 * @param {string} user
 * @param {Profile | null} profile
 */
function edit(user, profile) {
  const zone = input({ value: profile?.time_zone, placeholder: "Europe/Paris" });
  const from = input({ type: "time", value: profile?.quiet_hours?.from });
  const to = input({ type: "time", value: profile?.quiet_hours?.to });
  const email = input({ inputmode: "email", value: profile?.email });
  const phone = input({ type: "tel", value: profile?.phone, placeholder: "+33612345678" });
  ask({
    title: `Profile of ${user}`,
    verb: "Save",
    body: [
      zoneField(zone),
      row(field("Quiet from", from), field("Quiet until", to)),
      row(field("Email", email), field("Phone", phone)),
    ],
    async submit() {
      const quiet_hours = from.value || to.value ? { from: from.value, to: to.value } : undefined;
      await write("PUT", userPath(user), {
        body: { time_zone: textOf(zone), quiet_hours, email: textOf(email), phone: textOf(phone) },
        headers: profile ? ifMatch(profile) : { "If-None-Match": "*" },
      });
      announce(`Saved the profile of ${user}.`);
    },
  });
}

/** @param {string} user */
function erase(user) {
  const typed = input({ required: true });
  ask({
    title: `Erase ${user}?`,
    verb: "Erase",
    danger: true,
    body: [
      h("p", {}, "This removes their profile, reminders, holds, history and dead letters. It cannot be undone."),
      field("Type the user's id to confirm", typed),
    ],
    async submit(closed) {
      if (typed.value.trim() !== user) throw new Error(`Type “${user}” to erase this user.`);
      let erased = 0;
      let finished = false;
      const inFlight = [];
      for await (const share of writeInShares("DELETE", userPath(user), closed)) {
        erased += share.erased;
        finished = !share.next_cursor;
        inFlight.push(...share.in_flight);
      }
      if (finished) announce(`Erased ${user}: ${count(erased, "row")}.`, inFlight);
      else warn(`Stopped after ${count(erased, "row")}. ${user} is only partly erased.`, inFlight);
    },
  });
}
