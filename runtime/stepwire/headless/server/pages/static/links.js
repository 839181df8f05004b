// Each graph's links for visitors: making them, changing their limits, and revoking them.

import { ROOT } from "./api.js";
import {
  alertBox,
  announce,
  attempt,
  box,
  button,
  copyButton,
  element,
  fill,
  icon,
  muted,
  onSubmit,
  openDialog,
} from "./dom.js";
import { buildForm } from "./form.js";
import { dollars } from "./wording.js";

const NO_LINKS = "No one can open this graph's page yet. Make a link, and send it to them.";
const IS_LOCAL = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
const ONLY_HERE =
  "Links copied here open only on this computer. For a colleague, share the graph with your network or serve it " +
  "with --host 0.0.0.0, and open this page by the computer's name.";
const NAME = { type: "string", title: "Whom is it for?", description: "A name for your list. Visitors do not see it." };

export function linksView(api, graphs) {
  const lists = new Map(graphs.map(({ name }) => [name, element("ul")]));
  const view = { element: box("links", graphs.map(sectionOf), IS_LOCAL && muted(ONLY_HERE)), refresh };
  let shown;

  async function refresh() {
    const { links } = await api.json("GET", "links");
    if (JSON.stringify(links) === shown) return;
    shown = JSON.stringify(links);
    for (const [graph, list] of lists) {
      const rows = links.filter((link) => link.graph === graph).map(rowOf);
      fill(list, rows.length ? rows : element("li", { className: "muted" }, NO_LINKS));
    }
  }

  function sectionOf(graph) {
    const make = button([icon("add"), "Make a link"], () => makeLink(graph), "primary");
    return element(
      "section",
      { className: "card", "aria-label": graph.title },
      element("header", {}, element("h2", {}, graph.title), make),
      lists.get(graph.name),
    );
  }

  function rowOf(link) {
    const address = new URL(link.path.slice(1), ROOT).href;
    const spent = `${dollars(link.dollars_spent)} of ${dollars(link.limits.dollars_a_day)} spent in the last day`;
    return element(
      "li",
      {},
      box("about", element("strong", {}, link.name), element("small", {}, spent)),
      box(
        "actions",
        copyButton(`Copy the link for ${link.name}`, () => address, "Copy the link"),
        element("a", { className: "button", href: address, target: "_blank", rel: "noopener" }, "Open"),
        button("Limits", () => changeLimits(link)),
        button("Revoke", () => revoke(link), "danger"),
      ),
    );
  }

  /** `prepare()` gives the dialog's `content`, and what `submit` does. */
  async function ask(title, label, prepare) {
    const problem = alertBox();
    const form = element("form", { noValidate: true }, problem);
    const dialog = openDialog(title, form);
    dialog.classList.add("narrow");
    await attempt(form, problem, async () => {
      const { content, submit } = await prepare();
      const buttons = [element("button", { className: "primary" }, label), button("Cancel", () => dialog.close())];
      fill(form, content, problem, box("actions", buttons));
      form.querySelector("input, textarea")?.focus();
      onSubmit(form, problem, async () => {
        await submit();
        await refresh();
        dialog.close();
      });
    });
  }

  function makeLink(graph) {
    ask(`A link to ${graph.title}`, "Make the link", async () => {
      const name = buildForm({ properties: { name: NAME }, required: ["name"] });
      const limits = buildForm(await api.json("GET", "links/form"));
      const submit = async () => {
        await api.json("POST", "links", { graph: graph.name, ...name.read(), limits: limits.read() });
        announce("The link is made. Copy it from the list.");
      };
      return { content: [name.element, limits.element], submit };
    });
  }

  function changeLimits(link) {
    ask(`Limits for ${link.name}`, "Save", async () => {
      const limits = buildForm(await api.json("GET", "links/form"), link.limits);
      return { content: limits.element, submit: async () => api.json("PUT", `links/${link.id}/limits`, limits.read()) };
    });
  }

  function revoke(link) {
    const content = element(
      "p",
      {},
      "Everyone who has it loses the page and their conversations at once. This cannot be undone.",
    );
    ask(`Revoke the link for ${link.name}?`, "Revoke the link", () => ({
      content,
      submit: () => api.json("DELETE", `links/${link.id}`),
    }));
  }

  return view;
}
