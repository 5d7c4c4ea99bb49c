/** @import { Profile, Recording } from "./shape.js" */

/**
 * @param {string} base64
 * @returns {Promise<Uint8Array>}
 */
export async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new DecompressionStream("deflate");
  const writer = stream.writable.getWriter();
  writer.write(bytes);
  writer.close();
  return new Uint8Array(await new Response(stream.readable).arrayBuffer());
}

/**
 * LEB128 numbers can pass 32 bits, so this multiplies where C would shift.
 * @param {Uint8Array} bytes
 * @param {Float64Array} numbers Takes as many as it has room for.
 */
function readNumbers(bytes, numbers) {
  for (let i = 0, at = 0; i < numbers.length; i++) {
    let byte = bytes[at++];
    let value = byte & 127;
    for (let scale = 128; byte & 128; scale *= 128) {
      byte = bytes[at++];
      value += (byte & 127) * scale;
    }
    numbers[i] = value;
  }
  return numbers;
}

/** @param {Float64Array} column */
function sumDifferences(column) {
  for (let i = 0, sum = 0; i < column.length; i++) {
    const half = Math.ceil(column[i] / 2);
    sum += half * 2 === column[i] ? half : -half;
    column[i] = sum;
  }
}

/**
 * A column is deflated numbers: its length, whether it holds zigzag differences, then its items.
 * @param {string} packed
 * @returns {Promise<Float64Array>}
 */
async function unpackColumn(packed) {
  const bytes = await inflate(packed);
  const [length, differences] = readNumbers(bytes, new Float64Array(2));
  const column = readNumbers(bytes, new Float64Array(2 + length)).subarray(2);
  if (differences) sumDifferences(column);
  return column;
}

/**
 * @template {string} Name
 * @param {Record<Name, string>} table
 * @returns {Promise<Record<Name, Float64Array>>}
 */
async function unpackTable(table) {
  const columns = Object.entries(table).map(async ([name, packed]) => [
    name,
    await unpackColumn(packed),
  ]);
  return Object.fromEntries(await Promise.all(columns));
}

/** @param {string} packed */
async function unpackJson(packed) {
  return JSON.parse(new TextDecoder().decode(await inflate(packed)));
}

/**
 * @param {Profile<string>} profile
 * @returns {Promise<Profile>}
 */
async function unpackProfile(profile) {
  const cells = profile.cells && (await unpackTable(profile.cells));
  if (cells && (profile.kind === "calls" || profile.kind === "waiting"))
    for (let i = 0; i < cells.length.length; i++) cells.length[i] += cells.value[i];
  return {
    ...profile,
    nodes: await unpackTable(profile.nodes),
    lines: profile.lines && (await unpackTable(profile.lines)),
    own: await unpackTable(profile.own),
    baseline: profile.baseline && (await unpackTable(profile.baseline)),
    cells,
  };
}

/**
 * @param {string} json
 * @returns {Promise<Recording>}
 */
export async function loadRecording(json) {
  /** @type {Recording<string>} */
  const packed = JSON.parse(json);
  return {
    ...packed,
    names: await unpackJson(packed.names),
    slowCalls: await unpackJson(packed.slowCalls),
    code: await unpackJson(packed.code),
    places: await unpackTable(packed.places),
    stacks: await unpackTable(packed.stacks),
    unarmed: await unpackTable(packed.unarmed),
    latencies: await unpackTable(packed.latencies),
    buckets: await unpackTable(packed.buckets),
    profiles: await Promise.all(packed.profiles.map(unpackProfile)),
    timeline: {
      ...packed.timeline,
      rows: await unpackTable(packed.timeline.rows),
      spans: await unpackTable(packed.timeline.spans),
    },
    heaps: await Promise.all(
      packed.heaps.map(async (heap) => ({
        ...heap,
        series: heap.series && (await unpackTable(heap.series)),
      })),
    ),
  };
}
