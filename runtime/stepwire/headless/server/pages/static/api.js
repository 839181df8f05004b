// Requests to the server. The credential goes in a header, and never in an address or a cookie.

/** The server's own address, which behind a proxy may have a path. */
export const ROOT = new URL("..", import.meta.url);

export class Refusal extends Error {
  /** `status` is 0 if the server was not reached. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Api {
  constructor(base, credential) {
    this.base = new URL(base, ROOT);
    this.credential = credential;
  }

  async request(method, path, body, signal) {
    const headers = { Authorization: `Bearer ${this.credential}`, "Content-Type": "application/json" };
    let response;
    try {
      response = await fetch(new URL(path, this.base), { method, headers, body: JSON.stringify(body), signal });
    } catch (error) {
      throw signal?.aborted
        ? error
        : new Refusal(0, "The server cannot be reached. Check your connection, and try again.");
    }
    if (response.ok) return response;
    const refused = await response.json().catch(() => null);
    throw new Refusal(
      response.status,
      refused?.error?.message ?? `The server answered with status ${response.status}.`,
    );
  }

  async json(method, path, body) {
    return parseJson(await (await this.request(method, path, body)).text());
  }
}

/** A whole number that JavaScript would round, such as a long id, keeps its digits. */
export function parseJson(text) {
  return JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value,
  );
}

export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);
}

/** The data of each server-sent event. The server sends each on one line. */
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield parseJson(line.slice(6));
  }
}
