// What triggers could not do: events that made no run, and runs that failed. Nobody else is told of those.

import { element, fill } from "./dom.js";
import { timeText, titleOf } from "./wording.js";

const FAILURES_SHOWN_SECONDS = 7 * 86_400;

export function attentionView(api, graphs, onCount) {
  const view = { element: element("section", { className: "card", hidden: true }), refresh };

  async function refresh() {
    const [{ triggers }, { runs }] = await Promise.all([
      api.json("GET", "triggers"),
      api.json("GET", "runs?status=failed&limit=100"),
    ]);
    const recent = runs.filter(({ started }) => started > Date.now() / 1000 - FAILURES_SHOWN_SECONDS);
    const items = triggers.flatMap((trigger) => {
      const place = `${titleOf(trigger.graph, graphs)}, trigger ${trigger.name}: `;
      const failed = recent.filter((run) => run.graph === trigger.graph && run.trigger === trigger.name);
      return [...troublesOf(trigger), ...failed.map(failureOf)].map((text) => element("li", {}, element("strong", {}, place), text));
    });
    const list = element("ul", {}, items);
    view.element.hidden = !items.length;
    onCount(items.length);
    if (!list.isEqualNode(view.element.lastChild)) fill(view.element, element("h2", {}, "Needs attention"), list);
  }

  return view;
}

function failureOf({ run, started, trigger_file }) {
  return `${trigger_file ?? timeText(started)}: The run ${run} failed. Open it below to resume it.`;
}

function troublesOf({ trouble, refused = [], held = [] }) {
  return [
    trouble,
    ...refused.map(({ time, why }) => `${timeText(time)}: ${why}`),
    ...held.map(({ path, why }) => `${path}: ${why}`),
  ].filter(Boolean);
}
