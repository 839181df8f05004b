// How names, values and amounts are put into words.

/** `total_due` becomes "Total due". */
export function labelOf(name) {
  const words = name.replaceAll("_", " ").trim() || name;
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** A text as it is, true and false as words, nothing as "", and anything else as JSON. */
export function textOf(value) {
  if (value === undefined || value === null) return "";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

export function sizeText(size) {
  const [unit, bytes] = [
    ["GB", 1e9],
    ["MB", 1e6],
    ["kB", 1e3],
  ].find(([, bytes]) => size >= 0.9995 * bytes) ?? ["bytes", 1];
  return `${Number((size / bytes).toPrecision(3))} ${unit}`;
}

export function timeText(seconds) {
  const time = new Date(seconds * 1000);
  const isToday = time.toDateString() === new Date().toDateString();
  return time.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "short" });
}

/** A small cost keeps two digits, and so never reads as nothing. */
export function dollars(cost) {
  return `$${cost >= 0.1 || !cost ? cost.toFixed(2) : cost.toLocaleString("en", { maximumSignificantDigits: 2 })}`;
}

export function titleOf(graph, graphs) {
  return graphs.find(({ name }) => name === graph)?.title ?? graph;
}
