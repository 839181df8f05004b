// The controls for single values, which `form.js` labels and puts together.
//
// A *control* has an `input`, or an `element` around its inputs, and `read()`, which throws if what was typed does not
// fit. It may have `isEmpty()`, and `ifMissing`, the message for when it is required and left empty.

import { parseJson } from "./api.js";
import { box, button, element, icon } from "./dom.js";
import { ChosenFiles } from "./files.js";
import { textOf } from "./wording.js";

const INPUT_TYPES = { date: "date", email: "email" };

export function textControl(schema, initial) {
  const text = textOf(initial);
  // A date field would drop, unseen, a value that is no date.
  const type = schema.format === "date" && !/^(\d{4}-\d\d-\d\d)?$/.test(text) ? undefined : INPUT_TYPES[schema.format];
  const input = type
    ? element("input", { type, value: text })
    : element("textarea", { rows: 1, dir: "auto", value: text });
  const shown = input.value; // The browser changes line endings, which is no change by the person.
  return {
    input,
    read() {
      if (input.value === shown && typeof initial === "string") return initial;
      if (!input.validity.valid) throw new Error(input.validationMessage);
      return input.value || (text && !schema.nullable && schema.default !== undefined ? "" : undefined);
    },
  };
}

/** Not `type="number"`, which drops what it does not understand, and so reads 1,5 as 15. */
export function numberControl(schema, initial) {
  const isWhole = schema.type === "integer";
  const inputMode = schema.minimum >= 0 ? (isWhole ? "numeric" : "decimal") : "text";
  const input = element("input", { type: "text", inputMode, value: textOf(initial) });
  return {
    input,
    read() {
      const text = input.value.trim();
      if (!text) return undefined;
      if (
        !(isWhole ? /^[-+]?\d+$/ : /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i).test(text) ||
        !Number.isFinite(Number(text))
      ) {
        throw new Error(isWhole ? "Write a whole number, like 1234." : "Write a number, like 1234.5.");
      }
      if (Number(text) < schema.minimum) throw new Error(`The least is ${schema.minimum}.`);
      if (Number(text) > schema.maximum) throw new Error(`The most is ${schema.maximum}.`);
      return /^-?[1-9]\d*$/.test(text) ? parseJson(text) : Number(text);
    },
  };
}

export function checkboxControl(initial) {
  const input = element("input", { type: "checkbox", checked: initial === true });
  return { input, read: () => input.checked };
}

export function choiceControl(all, initial, { required = false, nullable = all.includes(null) }) {
  const choices = all.filter((choice) => choice !== null);
  const chosen = choices.findIndex((choice) => JSON.stringify(choice) === JSON.stringify(initial));
  const options = choices.map((choice, place) =>
    element("option", { value: place, selected: place === chosen }, textOf(choice)),
  );
  const none = (chosen < 0 || nullable) && element("option", { value: "" }, required ? "Choose…" : "None");
  const input = element("select", {}, none, options);
  input.value = chosen < 0 ? "" : chosen;
  return { input, ifMissing: "Choose one.", read: () => (input.value ? choices[input.value] : undefined) };
}

export function checklistControl(choices, initial) {
  const boxes = choices.map((choice) => element("input", { type: "checkbox", checked: initial.includes(choice) }));
  const read = () => choices.filter((_, place) => boxes[place].checked);
  const labels = choices.map((choice, place) => element("label", {}, boxes[place], textOf(choice)));
  return { element: box("checklist", labels), read, isEmpty: () => !read().length };
}

export function fileControl(takesMany) {
  const chosen = new ChosenFiles(takesMany, () => input.dispatchEvent(new Event("input", { bubbles: true })));
  const label = takesMany ? "Choose files, or drop them here" : "Choose a file, or drop it here";
  const input = button([icon("attach"), label], () => chosen.input.click(), "drop");
  chosen.takeDropsOn(input);
  return {
    input,
    element: box("", input, chosen.input, chosen.list),
    ifMissing: "Choose a file.",
    read: () => (takesMany && chosen.files.length ? chosen.files : chosen.files[0]),
    isEmpty: () => !chosen.files.length,
  };
}

/** For a value with no one type, anything that is not JSON is taken as text. */
export function jsonControl(type, initial) {
  const input = element("textarea", { rows: 1, value: textOf(initial), spellcheck: type === "any" });
  const shown = input.value;
  return {
    input,
    read() {
      if (input.value === shown) return initial ?? undefined;
      try {
        return input.value.trim() ? parseJson(input.value) : undefined;
      } catch {
        if (type === "any") return input.value;
        throw new Error(`Write it as JSON, like ${type === "array" ? '["a", "b"]' : '{"name": "value"}'}.`);
      }
    },
  };
}
