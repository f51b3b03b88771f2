// Sends tuples to tine so that each counts once, and reads their effect. It needs only Node 18 or later.
//
//     const sender = new Sender("http://127.0.0.1:8080", "wordcount", "sentences");
//     await sender.send({ sentence: "the cat and the hat" });
//     console.log(await sender.read("counts", { word: "the" }));
//
// As a program it sends the JSON lines of its input, and then prints a state. It takes TINE_URL and TINE_TOKEN:
//
//     node sender.mjs TOPOLOGY SOURCE STATE < tuples.ndjson

import { randomUUID } from "node:crypto";
import { existsSync, realpathSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const [batchTuples, batchBytes] = [1000, 1 << 20];
const retryMilliseconds = 300_000;

/** An answer that a retry would not change. `body` is what was sent. */
export class Refused extends Error {
  /** @param {number} status @param {string} answer @param {string} [body] */
  constructor(status, answer, body) {
    super(`tine answered ${status}: ${answer}`);
    this.status = status;
    this.body = body;
  }
}

/** Sends one source's tuples in order. They are durable once a later flush() has resolved. */
export class Sender {
  #url;
  #source;
  /** Set it anew after a 401, and call flush() again. */
  token;
  /** @type {string[]} */
  #lines = [];
  #bytes = 0;
  /** @type {{key: string, body: string}[]} The batches that tine has not acknowledged. */
  #batches = [];
  #sending = Promise.resolve();
  #batchId = "0";

  /** @param {string} url @param {string} topology @param {string} source @param {string} [token] */
  constructor(url, topology, source, token) {
    this.#url = new URL(`${url.replace(/\/+$/, "")}/v1/topologies/${topology}/`);
    this.#source = source;
    this.token = token;
  }

  /**
   * Adds a tuple, or its JSON, and sends the batch if it is full. If that fails, do not add the tuple again.
   * @param {Record<string, unknown> | string} fields
   */
  async send(fields) {
    const line = typeof fields === "string" ? fields : JSON.stringify(fields);
    this.#lines.push(line);
    this.#bytes += Buffer.byteLength(line);
    if (this.#lines.length >= batchTuples || this.#bytes >= batchBytes) await this.flush();
  }

  /** Sends all that is waiting. After an error it is safe to call again. @returns {Promise<void>} */
  flush() {
    // The key stays with these bytes for every try, so tine stores them once however often they arrive.
    if (this.#lines.length) this.#batches.push({ key: randomUUID(), body: this.#lines.splice(0).join("\n") });
    this.#bytes = 0;
    const sendBatches = () => this.#sendBatches();
    return (this.#sending = this.#sending.then(sendBatches, sendBatches));
  }

  /**
   * Returns a state's rows, once they include all that was sent. Numbers come as strings, which keep every digit.
   * @param {string} state @param {Record<string, string>} [parameters]
   * @returns {Promise<Record<string, unknown>[]>}
   */
  async read(state, parameters) {
    await this.flush();
    const pages = [];
    const query = new URLSearchParams({ ...parameters, after: this.#batchId });
    while (true) {
      const page = await this.#request(`states/${state}?${query}`);
      pages.push(page.rows);
      if (!page.cursor) return pages.flat();
      query.set("cursor", page.cursor);
    }
  }

  async #sendBatches() {
    for (; this.#batches.length; this.#batches.shift()) {
      const { key, body } = this.#batches[0];
      try {
        this.#batchId = (await this.#request(`sources/${this.#source}`, body, { "Idempotency-Key": key })).batch_id;
      } catch (error) {
        // With these statuses the batch itself is at fault, and none of it is stored.
        if (error instanceof Refused && [400, 403, 413, 422].includes(error.status)) this.#batches.shift();
        throw error;
      }
    }
  }

  /** @param {string} path @param {string} [body] @param {Record<string, string>} [extra] headers @returns {Promise<any>} */
  async #request(path, body, extra) {
    const [method, headers] = [body ? "POST" : "GET", new Headers({ "Content-Type": "application/x-ndjson", ...extra })];
    if (this.token) headers.set("Authorization", `Bearer ${this.token}`);
    for (let deadline = Date.now() + retryMilliseconds, pause = 100; ; pause = Math.min(2 * pause, 5000)) {
      let retryAfter = 0;
      try {
        const response = await fetch(this.#url + path, { method, headers, body, redirect: "manual", signal: AbortSignal.timeout(60_000) });
        const [status, answer] = [response.status, await response.text()];
        if (status < 300) return JSON.parse(answer.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g, (all, number) => (number ? `"${all}"` : all)));
        if (status < 500 && status !== 408 && status !== 429) throw new Refused(status, answer, body);
        retryAfter = 1000 * Number(response.headers.get("Retry-After")) || 0;
        throw new Error(`it answered ${status}`);
      } catch (error) {
        if (error instanceof Refused || /CERT|SIGNATURE/.test(Object(error).cause?.code)) throw error;
        if (Date.now() > deadline) throw new Error(`gave up on tine: ${error}`, { cause: error });
      }
      await sleep(Math.max((pause * (1 + Math.random())) / 2, retryAfter));
    }
  }
}

/** @param {string[]} args */
async function main([topology, source, state]) {
  if (!state) throw new Error("usage: node sender.mjs TOPOLOGY SOURCE STATE < tuples.ndjson");
  const sender = new Sender(process.env.TINE_URL ?? "http://127.0.0.1:8080", topology, source, process.env.TINE_TOKEN);
  for await (const line of createInterface({ input: process.stdin })) {
    if (line.trim()) await sender.send(line);
  }
  for (const row of await sender.read(state)) console.log(JSON.stringify(row));
}

if (existsSync(process.argv[1]) && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  await main(process.argv.slice(2)).catch((error) => {
    console.error(error.message);
    process.exit(1);
  });
}
