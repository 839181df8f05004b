// What triggers could not do. It made no run, so it shows nowhere else.

import { element, fill } from "./dom.js";
import { timeText, titleOf } from "./wording.js";

export function attentionView(api, graphs, onCount) {
  const view = { element: element("section", { className: "card", hidden: true }), refresh };

  async function refresh() {
    const { triggers } = await api.json("GET", "triggers");
    const items = triggers.flatMap((trigger) => {
      const place = `${titleOf(trigger.graph, graphs)}, trigger ${trigger.name}: `;
      return troublesOf(trigger).map((text) => element("li", {}, element("strong", {}, place), text));
    });
    const list = element("ul", {}, items);
    view.element.hidden = !items.length;
    onCount(items.length);
    if (!list.isEqualNode(view.element.lastChild)) fill(view.element, element("h2", {}, "Needs attention"), list);
  }

  return view;
}

function troublesOf({ trouble, refused = [], held = [] }) {
  return [
    trouble,
    ...refused.map(({ time, why }) => `${timeText(time)}: ${why}`),
    ...held.map(({ path, why }) => `${path}: ${why}`),
  ].filter(Boolean);
}
