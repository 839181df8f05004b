// A graph's page. The link's secret is in the address after the #, which a browser sends to no one.

import { Api } from "./api.js";
import { chatPage } from "./chat.js";
import { box, button, element, fill, hasKeyboard, logo } from "./dom.js";
import { jobPage } from "./job.js";
import { Thread } from "./thread.js";

const page = document.getElementById("page");
const secret = location.hash.slice(1);
const base = `g/${location.pathname.split("/").at(-1)}/`;
const storageKey = `stepwire ${secret.split(".")[0]}`;

/** What this browser keeps of a link: its `pass`, its `threads` and their `titles`, and a chat's `current` and `inputs`. */
const saved = { threads: [], titles: {} };
let threads = [];

// A browser that refuses storage, as in a frame, still works until the page is closed.
function load() {
  try {
    Object.assign(saved, JSON.parse(localStorage.getItem(storageKey)));
  } catch {}
}

function save(changes) {
  Object.assign(saved, changes);
  try {
    localStorage.setItem(storageKey, JSON.stringify(saved));
  } catch {}
}

function closeThreads() {
  for (const thread of threads) thread.close();
  threads = [];
}

function showNotice(title, text, action) {
  closeThreads();
  document.title = title;
  fill(
    page,
    element(
      "main",
      { className: "notice", role: "alert" },
      logo(),
      element("h1", {}, title),
      element("p", {}, text),
      action,
    ),
  );
}

function showRefusal() {
  showNotice(
    "This link does not work",
    "It was revoked, or is not complete. Ask whoever gave it to you for a new one.",
  );
}

function show(api, about) {
  closeThreads();
  const visit = {
    about,
    saved,
    save,
    /** Without an id, a new one. */
    openThread(id) {
      const thread = new Thread(api, id);
      thread.addEventListener("revoked", showRefusal);
      threads.push(thread);
      if (id) thread.connect();
      else thread.state = "idle";
      return thread;
    },
    /** Opens a chat's thread, or without an id a new one. */
    goTo(id) {
      save({ current: id });
      show(api, about);
    },
  };
  const { main, actions, focus } = (about.is_chat ? chatPage : jobPage)(visit);
  document.title = about.title;
  fill(
    page,
    element("header", { className: "bar" }, box("column", logo(), element("h1", {}, about.title), actions)),
    main,
  );
  if (hasKeyboard()) focus?.focus();
}

async function start() {
  try {
    if (!/^[\w.]+$/.test(secret)) return showRefusal();
    load();
    const made = saved.pass ? null : await new Api(base, secret).json("POST", "passes");
    load(); // Another tab may have been quicker.
    if (!saved.pass) save(made);
    const api = new Api(base, saved.pass);
    show(api, await api.json("GET", "about"));
  } catch (error) {
    if (error.status === 401) showRefusal();
    else showNotice("This page cannot open", error.message, button("Try again", start, "primary"));
  }
}

addEventListener("hashchange", () => location.reload());
addEventListener("storage", load); // Another tab has added a thread.
document.addEventListener("visibilitychange", () => {
  for (const thread of threads) if (thread.isWaiting) thread.connect();
});
start();
