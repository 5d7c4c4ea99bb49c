// Loads a trace into Perfetto's trace processor, and prints the rows of each query as a line of JSON.
//
//   node trace_processor.js FOLDER TRACE QUERY...
//
// FOLDER is a build of Perfetto's web interface, which has the trace processor as WebAssembly and a
// script that runs it in a web worker. That script is given the little it needs of a worker, and is
// then sent the messages of Perfetto's trace_processor.proto, from which the numbers below come.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const STREAM = { message: 1 };
const RPC = { request: 2, fatalError: 5, data: 101, query: 103, appended: 201, result: 203 };
const METHOD = { append: 1, finalize: 2, query: 3 };
const QUERY = { sql: 1 };
const APPENDED = { error: 2 };
const RESULT = { columnName: 1, error: 2, batch: 3 };
const BATCH = { kinds: 1, integers: 2, strings: 5 };
const CELL = { null: 1, integer: 2, string: 4 };
const WIRE = { varint: 0, bytes: 2 };

function varint(number) {
  const bytes = [];
  for (; number > 127; number >>>= 7) bytes.push((number & 127) | 128);
  return Buffer.from([...bytes, number]);
}

function field(number, value) {
  if (typeof value === "number")
    return Buffer.concat([varint((number << 3) | WIRE.varint), varint(value)]);
  return Buffer.concat([varint((number << 3) | WIRE.bytes), varint(value.length), value]);
}

class Cursor {
  constructor(bytes) {
    this.rest = bytes;
  }

  take(count) {
    if (count > this.rest.length) throw new Error("a reply is cut short");
    const taken = this.rest.subarray(0, count);
    this.rest = this.rest.subarray(count);
    return taken;
  }

  varint() {
    for (let value = 0n, shift = 0n; ; shift += 7n) {
      const [byte] = this.take(1);
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return BigInt.asIntN(64, value);
    }
  }
}

// Every value of a field that holds text or a message, in all the given messages.
function valuesOf(messages, wanted) {
  const values = [];
  for (const cursor of messages.map((message) => new Cursor(message))) {
    while (cursor.rest.length) {
      const tag = Number(cursor.varint());
      const number = cursor.varint();
      if ((tag & 7) === WIRE.varint) continue;
      if ((tag & 7) !== WIRE.bytes) throw new Error(`a reply has the unexpected tag ${tag}`);
      const value = cursor.take(Number(number));
      if (tag >> 3 === wanted) values.push(value);
    }
  }
  return values;
}

function failOn(messages, errorField) {
  const error = valuesOf(messages, errorField).join("");
  if (error) throw new Error(error);
}

// Gives a function that sends one request, and returns the messages that answer it.
async function startEngine(folder) {
  globalThis.self = globalThis;
  globalThis.location = { href: "" };
  globalThis.importScripts = () => {};
  // The worker fetches its WebAssembly with this class, which here reads a file.
  globalThis.XMLHttpRequest = class {
    open(method, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }
    send() {}
  };
  // The engine's log must stay out of the rows on stdout.
  console.log = console.error;
  vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));
  // The engine ends its start in a promise's callback, which has run by the next turn of the loop.
  await new Promise(setImmediate);

  const replies = [];
  const port = { postMessage: (bytes) => replies.push(bytes) };
  globalThis.onmessage({ data: port });
  return (method, ...fields) => {
    const request = Buffer.concat([field(RPC.request, method), ...fields]);
    port.onmessage({ data: field(STREAM.message, request) });
    const messages = valuesOf([Buffer.concat(replies.splice(0))], STREAM.message);
    failOn(messages, RPC.fatalError);
    return messages;
  };
}

// Each cell is given as JSON text, since a JavaScript number cannot hold every 64-bit integer.
function cellsOf(batch) {
  const part = (number) => Buffer.concat(valuesOf([batch], number));
  const integers = new Cursor(part(BATCH.integers));
  const strings = part(BATCH.strings).toString().split("\0").values();
  return Array.from(part(BATCH.kinds), (kind) => {
    if (kind === CELL.null) return "null";
    if (kind === CELL.integer) return String(integers.varint());
    if (kind === CELL.string) return JSON.stringify(strings.next().value);
    throw new Error("a query may give only integers and text");
  });
}

function rowsOf(send, sql) {
  const replies = send(METHOD.query, field(RPC.query, field(QUERY.sql, Buffer.from(sql))));
  const results = valuesOf(replies, RPC.result);
  failOn(results, RESULT.error);
  const width = valuesOf(results.slice(0, 1), RESULT.columnName).length;
  const cells = valuesOf(results, RESULT.batch).flatMap(cellsOf);
  const rows = [];
  for (let at = 0; at < cells.length; at += width) rows.push(`[${cells.slice(at, at + width)}]`);
  return `[${rows}]`;
}

async function main(folder, trace, ...queries) {
  const send = await startEngine(folder);
  const replies = send(METHOD.append, field(RPC.data, fs.readFileSync(trace)));
  failOn(valuesOf(replies, RPC.appended), APPENDED.error);
  send(METHOD.finalize);
  for (const sql of queries) process.stdout.write(`${rowsOf(send, sql)}\n`);
}

main(...process.argv.slice(2));
