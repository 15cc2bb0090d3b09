// Shows the sign-in page or the console, whichever the session calls for.

import { on } from "./core/events.js";
import { applyTheme } from "./core/preferences.js";
import { apiKey } from "./core/session.js";
import { shell } from "./shell.js";
import { signIn } from "./sign-in.js";
import { ignoreRepeatedPresses } from "./ui/presses.js";

let visit = new AbortController();

function start() {
  visit.abort();
  visit = new AbortController();
  // Closing it stops a job that it was running, which must not go on under the next key.
  document.querySelector("dialog")?.close();
  document.querySelectorAll("dialog, .toast").forEach((leftOver) => leftOver.remove());
  document.getElementById("app")?.replaceChildren(apiKey() ? shell(visit.signal) : signIn());
  if (!apiKey()) document.querySelector("input")?.focus();
}

applyTheme();
ignoreRepeatedPresses();
on("session", start);
start();
