// The shipped tool module: fetches a public page as text.

import * as dns from "node:dns";
import * as http from "node:http";
import * as https from "node:https";
import * as net from "node:net";
import * as stream from "node:stream";
import * as zlib from "node:zlib";
import { isPublic } from "./address.mjs";

/** Enough for a link shortener, a move to HTTPS and a change of locale. */
const MAX_REDIRECTS = 5;
/** Counted after decompression. The largest one-page manuals are a few MB. */
const MAX_BYTES = 5 << 20;
/** For the whole fetch, redirects included. */
const TIMEOUT_MS = 30_000;
/** What one call puts in the model's context. */
const PAGE_CHARS = 20_000;

/** The named characters that change what code or prose says. A model reads the others as they are. */
const ENTITIES = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: " " }));

/** @typedef {(address: string) => boolean} Rule */

export default function web() {
  return {
    name: "web",
    label: "Web",
    description: "Fetch a public http(s) page as text. Private and local addresses are refused.",
    parameters: {
      type: "object",
      properties: {
        url: { type: "string" },
        offset: { type: "integer", minimum: 0, description: "Character to go on from, in a long page" },
      },
      required: ["url"],
    },
    /** @param {string} _id @param {{url: string, offset?: number}} input @param {AbortSignal} [signal] */
    async execute(_id, { url, offset }, signal) {
      return { content: [{ type: "text", text: await fetchPage(url, { offset, signal }) }], details: {} };
    },
  };
}

/**
 * @param {string} address
 * @param {{offset?: number, signal?: AbortSignal, allows?: Rule, timeoutMs?: number}} options
 */
export async function fetchPage(address, { offset = 0, signal, allows = isPublic, timeoutMs = TIMEOUT_MS }) {
  if (!URL.canParse(address)) throw new Error("That is not a URL. Give a whole one, starting with https://.");
  const deadline = AbortSignal.timeout(timeoutMs);
  try {
    const { url, response } = await follow(new URL(address), allows, AbortSignal.any(signal ? [signal, deadline] : [deadline]));
    const { text, cut } = await readText(url, response).finally(() => response.destroy());
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new Error(`${url.host} answered HTTP ${status}: ${text.slice(0, 500)}`);
    const end = offset + PAGE_CHARS;
    let rest = cut ? `\n\n[Only the first ${MAX_BYTES >> 20} MiB were read.]` : "";
    if (end < text.length) rest = `\n\n[${text.length - end} more characters: call again with offset ${end}.]`;
    return `${url}\n\n${Buffer.from(text.slice(offset, end))}${rest}`; // Buffer mends a split surrogate pair
  } catch (cause) {
    throw deadline.aborted ? new Error(`The page did not arrive within ${timeoutMs / 1000} s.`, { cause }) : cause;
  }
}

/**
 * @param {URL} url @param {Rule} allows @param {AbortSignal} signal
 * @returns {Promise<{url: URL, response: http.IncomingMessage}>}
 */
async function follow(url, allows, signal, redirects = 0) {
  const response = await get(url, allows, signal);
  const { location } = response.headers;
  if (!location || ![301, 302, 303, 307, 308].includes(response.statusCode ?? 0)) return { url, response };
  response.destroy();
  if (redirects === MAX_REDIRECTS) throw new Error(`The page redirects more than ${MAX_REDIRECTS} times.`);
  return follow(new URL(location, url), allows, signal, redirects + 1);
}

/**
 * @param {URL} url @param {Rule} allows @param {AbortSignal} signal
 * @returns {Promise<http.IncomingMessage>}
 */
function get(url, allows, signal) {
  if (url.protocol !== "http:" && url.protocol !== "https:") throw new Error("Only http and https pages are fetched.");
  const refusal = new Error(`Refused: ${url.hostname} is a private or local address.`);
  // Node connects to a literal address without a lookup.
  const literal = url.hostname.replace(/^\[|\]$/g, "");
  if (net.isIP(literal) && !allows(literal)) throw refusal;
  /**
   * The socket uses the very answer that was checked, so a name cannot change its address in between.
   * @type {net.LookupFunction}
   */
  const lookup = (host, options, done) =>
    dns.lookup(host, { ...options, all: true }, (error, found) => {
      const first = found?.[0];
      if (error || !first || !found.every(({ address }) => allows(address))) done(error ?? refusal, []);
      else done(null, options.all ? found : first.address, first.family);
    });
  const client = url.protocol === "https:" ? https : http;
  const headers = { "user-agent": "pibridge", accept: "text/markdown, text/*, */*;q=0.5", "accept-encoding": "gzip" };
  return new Promise((resolve, reject) => {
    // An agent of its own: the global one may go through a proxy, which would do the lookup unchecked.
    client.get(url, { agent: new client.Agent(), headers, lookup, signal }, resolve).on("error", reject);
  });
}

/** @param {URL} url @param {http.IncomingMessage} response */
async function readText(url, response) {
  const type = response.headers["content-type"] ?? "text/plain";
  if (!/^text\/|json|xml|javascript|yaml/i.test(type)) throw new Error(`The page is ${type}, which is not text.`);
  const gzip = response.headers["content-encoding"] === "gzip";
  const chunks = [];
  let size = 0;
  for await (const chunk of gzip ? stream.pipeline(response, zlib.createGunzip(), () => {}) : response) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_BYTES) break;
  }
  const charset = /charset="?([\w-]+)/i.exec(type)?.[1];
  const text = new TextDecoder(charset).decode(Buffer.concat(chunks, Math.min(size, MAX_BYTES)));
  return { text: /html/i.test(type) ? htmlToText(text, url) : text, cut: size > MAX_BYTES };
}

/**
 * Keeps a page's words, line structure and link targets. No pattern here rescans, whatever is left unclosed.
 * @param {string} html @param {URL} base
 */
function htmlToText(html, base) {
  let link = "";
  const text = html
    .replace(/<!--[^]*?(?:-->|$)|<(script|style|svg|template)(?=[\s>])[^]*?(?:<\/\1>|$)/gi, "")
    .replace(/<[/!?]?[a-z][^<>]*>/gi, (tag) => {
      if (/^<a\s/i.test(tag)) {
        const href = /\shref=["']?([^"'\s>#]+)/i.exec(tag)?.[1];
        link = href && URL.canParse(href, base.href) ? ` (${new URL(href, base)})` : "";
      }
      if (/^<\/a>/i.test(tag)) return link;
      if (/^<t[dh]\b/i.test(tag)) return "\t";
      return /^<\/?(?:p|div|br|li|tr|h\d|pre|title|section|d[dt])\b/i.test(tag) ? "\n" : "";
    })
    .replace(/&(#?\w{1,8});/g, entity);
  const lines = text.split("\n").map((line) => line.trimEnd());
  return lines.filter((line, i) => line || lines[i - 1]).join("\n").trim();
}

/** @param {string} whole @param {string} name */
function entity(whole, name) {
  if (!name.startsWith("#")) return ENTITIES.get(name) ?? whole;
  const code = Number(`0${name.slice(1)}`); // 0x… or decimal
  return Number.isInteger(code) && code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : whole;
}
