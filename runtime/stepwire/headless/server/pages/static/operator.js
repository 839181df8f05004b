// The operator's page. The token is kept only while this tab is open.

import { Api } from "./api.js";
import { attentionView } from "./attention.js";
import { alertBox, box, button, element, fill, logo, onSubmit } from "./dom.js";
import { linksView } from "./links.js";
import { runsView } from "./runs.js";
import { waitingView } from "./waiting.js";

const REFRESH_MS = 2000;
const TOKEN = "stepwire token";

const page = document.getElementById("page");
let timer;

function askForToken(reason = "") {
  clearTimeout(timer);
  sessionStorage.removeItem(TOKEN);
  const input = element("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const hint = element(
    "p",
    { className: "hint" },
    "The value of STEPWIRE_TOKEN, or the token that the server printed when it started.",
  );
  const problem = fill(alertBox(), reason);
  const field = box("field", element("label", { htmlFor: "token" }, "Token"), hint, input);
  const form = element(
    "form",
    { className: "card" },
    field,
    problem,
    element("button", { className: "primary" }, "Sign in"),
  );
  onSubmit(form, problem, () => signIn(input.value.trim()));
  fill(page, element("main", { className: "notice" }, logo(), element("h1", {}, "Operator's page"), form));
  input.focus();
}

async function signIn(token) {
  const api = new Api(".", token);
  const wrong = new Error("That is not this server's token.");
  if (!/^[ -~]+$/.test(token)) throw wrong;
  const { graphs } = await api
    .json("GET", "graphs")
    .catch((error) => Promise.reject(error.status === 401 ? wrong : error));
  sessionStorage.setItem(TOKEN, token);
  show(api, graphs);
}

/** A *view* has an `element`, and `refresh()`, which is called every few seconds while it is shown. */
function show(api, graphs) {
  const [problem, main] = [alertBox(), element("main")];
  const counts = { Questions: element("span", { className: "count" }), Runs: element("span", { className: "count" }) };
  const waiting = waitingView(api, graphs, (total) => {
    counts.Questions.textContent = total || "";
    document.title = `${total ? `(${total}) ` : ""}Operator · Stepwire`;
  });
  const attention = attentionView(api, graphs, (total) => (counts.Runs.textContent = total || ""));
  const views = { Questions: waiting, Runs: runsView(api, graphs, attention), Links: linksView(api, graphs) };
  const tabs = Object.keys(views).map((name) => button([name, counts[name]], () => choose(name), "tab"));
  let current;

  function choose(name) {
    current = views[name];
    history.replaceState(name, "");
    tabs.forEach((tab, place) => (tab.ariaCurrent = place === Object.keys(views).indexOf(name) ? "page" : null));
    fill(main, problem, current.element);
    refresh();
  }

  async function refresh() {
    try {
      await Promise.all([...new Set([waiting, attention, current])].map((view) => view.refresh()));
      problem.textContent = "";
    } catch (error) {
      if (error.status === 401) return askForToken("The server's token has changed.");
      if (problem.textContent !== error.message) problem.textContent = error.message;
    }
    clearTimeout(timer);
    if (main.isConnected) timer = setTimeout(refresh, REFRESH_MS);
  }

  waiting.onNeedsLink = () => choose("Links");
  const signOut = button("Sign out", () => askForToken(), "quiet");
  fill(
    page,
    element("header", { className: "bar" }, logo(), element("h1", {}, "Operator"), element("nav", {}, tabs), signOut),
    main,
  );
  choose(history.state ?? "Questions");
}

function start() {
  const token = location.hash ? decodeURIComponent(location.hash.slice(1)) : sessionStorage.getItem(TOKEN);
  history.replaceState(history.state, "", location.pathname);
  if (token) signIn(token).catch((error) => askForToken(error.message));
  else askForToken();
}

addEventListener("hashchange", start);
start();
