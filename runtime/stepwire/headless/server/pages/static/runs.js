// The server's recent runs. Each opens to show its outputs or its error, and can be stopped or carried on.

import { alertBox, attempt, box, button, element, fill, muted, openDialog } from "./dom.js";
import { RunFiles } from "./files.js";
import { showValue, table } from "./values.js";
import { dollars, labelOf, timeText, titleOf } from "./wording.js";

export function runsView(api, graphs, attention) {
  const list = box();
  const view = { element: box("runs", attention.element, list), refresh };
  let shown;

  async function refresh() {
    const { runs } = await api.json("GET", "runs?limit=100");
    if (JSON.stringify(runs) === shown) return;
    shown = JSON.stringify(runs);
    const hint = muted("Runs from links, triggers and programs appear here. Make a link under Links, and try it.");
    const focused = document.activeElement.id;
    const headings = ["Run", "Status", "Graph", "From", "Started", "Time", "Tokens", "Cost"];
    fill(list, runs.length ? table(headings, runs.map(cellsOf)) : box("empty", element("h2", {}, "No runs yet"), hint));
    document.getElementById(focused)?.focus();
  }

  function cellsOf({ run, status, graph, started, ended, seconds, usage, trigger, trigger_file, link }) {
    return [
      Object.assign(
        button(run, () => open(run), "citation"),
        { id: `run-${run}` },
      ),
      statusOf(status),
      titleOf(graph, graphs),
      trigger ? (trigger_file ?? `Trigger ${trigger}`) : link ? "A visitor" : "A program",
      timeText(started),
      ended && `${seconds.toFixed(seconds < 10 ? 2 : 0)} s`,
      usage.tokens?.toLocaleString(),
      usage.cost === null ? "Unknown" : usage.cost !== undefined && dollars(usage.cost),
    ];
  }

  function open(run) {
    const [content, problem] = [box("run"), alertBox()];
    const dialog = openDialog(`Run ${run}`, content, problem);
    const act = (label, path, body) => button(label, () => load(() => api.json("POST", `runs/${run}/${path}`, body)));
    const load = (request) =>
      attempt(dialog, problem, async () => {
        const { status, outputs, error, waiting } = await request();
        const mayHaveActed = error?.kind === "unknown_outcome";
        const resuming = mayHaveActed ? "It did not act: make the call again" : "Resume this run";
        fill(
          content,
          element("p", {}, statusOf(status)),
          error &&
            element(
              "p",
              { className: "problem plain" },
              `${error.node ?? "The run"} (${error.kind}): ${error.message}`,
            ),
          waiting.map(({ prompt }) => element("p", { className: "plain" }, prompt)),
          showValue(outputs, new RunFiles(api, `runs/${run}`), true),
          ["running", "waiting"].includes(status) && act("Stop this run", "cancel"),
          ["failed", "stopped"].includes(status) &&
            act(resuming, "resume", { background: true, retry_unknown: mayHaveActed }),
        );
      });
    load(() => api.json("GET", `runs/${run}`));
  }

  return view;
}

function statusOf(status) {
  return element("span", { className: `status ${status}` }, labelOf(status));
}
