// One conversation with the server, in AG-UI. It keeps the messages, and connects again whenever a response breaks off.

import { eventsOf } from "./api.js";
import { randomId } from "./dom.js";

const LONGEST_RETRY_MS = 5000;

export class Thread extends EventTarget {
  messages = new Map();
  interrupts = [];
  /** `connecting` until the messages are known, `busy` while a run is open and not asking, and `idle`. */
  state = "connecting";
  isOffline = false;
  /** A browser has only a few connections to a server, so not every thread may keep one open. */
  mayHoldOn = true;
  #connection = new AbortController();
  #onlyReads = false;
  #retryMs = 0;
  #timer;

  /** It tells of "change" and of "revoked". */
  constructor(api, id = randomId()) {
    super();
    Object.assign(this, { api, id, path: `threads/${encodeURIComponent(id)}` });
  }

  get isWaiting() {
    return this.state === "busy" && [...this.messages.values()].at(-1)?.content?.standing === "waiting";
  }

  /** Only the messages so far, to look at. */
  read() {
    this.#onlyReads = true;
    this.connect();
  }

  async connect() {
    const signal = this.#begin();
    try {
      await this.#follow(await this.api.request("GET", this.path, undefined, signal), signal);
    } catch (error) {
      this.#recover(error, signal);
    }
  }

  /** Resolves once the server has taken the request, and otherwise throws. `shown` stands for it meanwhile. */
  async send(request, shown) {
    const [signal, id, before] = [this.#begin(), randomId(), this.interrupts];
    const isBehind = this.state === "connecting" || this.isOffline;
    const input = { threadId: this.id, runId: randomId(), messages: [], ...request };
    this.messages.set(id, { id, role: "user", content: "", ...shown });
    this.#change({ state: "busy", interrupts: request.resume ? before : [] });
    try {
      const response = await this.api.request("POST", "agent", input, signal);
      this.#change({ interrupts: [] });
      if (isBehind) this.connect();
      else this.#follow(response, signal, true).catch((error) => this.#recover(error, signal));
    } catch (error) {
      this.messages.delete(id);
      this.#change({ state: "idle", interrupts: before });
      if (![413, 422, 429].includes(error.status)) this.connect(); // It may have arrived, or another tab has gone on.
      throw error;
    }
  }

  async stop() {
    const isFollowed = this.state === "busy" && !this.isWaiting;
    await this.api.json("POST", `${this.path}/stop`);
    if (!isFollowed) this.connect();
  }

  close() {
    this.#connection.abort();
    clearTimeout(this.#timer);
  }

  /** Asks every few seconds instead, where no one is watching closely. */
  #spareConnection() {
    if (!this.mayHoldOn || (this.isWaiting && document.hidden)) this.#connectIn(LONGEST_RETRY_MS);
  }

  #begin() {
    this.close();
    this.#connection = new AbortController();
    return this.#connection.signal;
  }

  #connectIn(milliseconds) {
    this.close();
    this.#timer = setTimeout(() => this.connect(), Math.min(milliseconds, 2 ** 30));
  }

  async #follow(response, signal, wasSent = false) {
    if (signal.aborted) return;
    this.#timer = setInterval(() => this.#spareConnection(), 1000);
    for await (const event of eventsOf(response)) {
      if (signal.aborted) return;
      if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") return this.#end(event);
      // A snapshot that answers a request builds on the messages in that, which were not all of them.
      if (wasSent && event.type === "MESSAGES_SNAPSHOT") return this.connect();
      if (this.#onlyReads && event.type === "MESSAGES_SNAPSHOT") return this.#showOnly(event.messages);
      this.#take(event);
      this.#retryMs = 0;
      this.#change({ isOffline: false });
      if (this.isWaiting) this.#spareConnection();
    }
    throw new Error("The response broke off.");
  }

  #showOnly(messages) {
    const said = messages.filter(({ activityType }) => activityType !== "standing");
    this.close();
    this.#change({ messages: new Map(said.map((message) => [message.id, message])), state: "idle", isOffline: false });
  }

  #take(event) {
    const { type, messageId: id, metadata } = event;
    if (type === "MESSAGES_SNAPSHOT") {
      this.messages = new Map(event.messages.map((message) => [message.id, message]));
      this.state = this.interrupts.length ? "idle" : "busy";
    } else if (type === "TEXT_MESSAGE_START") {
      this.messages.set(id, { id, role: "assistant", content: "", metadata, isOpen: true });
    } else if (type === "TEXT_MESSAGE_CONTENT") {
      this.messages.get(id).content += event.delta;
    } else if (type === "TEXT_MESSAGE_END") {
      this.messages.get(id).isOpen = false;
    } else if (type === "ACTIVITY_SNAPSHOT") {
      this.messages.delete(id); // So that it comes last.
      this.messages.set(id, {
        id,
        role: "activity",
        activityType: event.activityType,
        content: event.content,
        metadata,
      });
    }
    if (type !== "RUN_STARTED" && type !== "MESSAGES_SNAPSHOT") Object.assign(this, { state: "busy", interrupts: [] });
  }

  #end({ code, outcome }) {
    if (code === "revoked") return this.dispatchEvent(new Event("revoked"));
    if (code === "restarting" || code === "fault") throw new Error(code);
    this.close();
    this.#change({ state: "idle", interrupts: outcome?.interrupts ?? [] });
    const deadlines = this.interrupts.filter((one) => one.expiresAt).map((one) => Date.parse(one.expiresAt));
    if (deadlines.length) this.#connectIn(Math.max(Math.min(...deadlines) - Date.now(), 0) + 1000);
  }

  #recover(error, signal) {
    if (signal.aborted) return;
    if (error.status === 401) return void this.dispatchEvent(new Event("revoked"));
    this.#retryMs = Math.min(this.#retryMs * 2 + 250, LONGEST_RETRY_MS);
    this.#change({ isOffline: true });
    this.#connectIn(this.#retryMs);
  }

  #change(fields) {
    Object.assign(this, fields);
    this.dispatchEvent(new Event("change"));
  }
}
