/*
 * What `sonde view` puts in the page, as JSON; src/output/view writes it. Times are nanoseconds
 * since the recording's start. A table is a set of equally long columns. `Column` is a string in
 * the page and a Float64Array once load.js has unpacked it.
 */

/**
 * @template [Column=Float64Array]
 * @typedef {object} Recording
 * @property {string} title
 * @property {number} start Later than 0 in a page of part of a recording.
 * @property {number} end
 * @property {[string, string][]} facts
 * @property {string[]} notes What was lost, skipped or merged.
 * @property {string[]} paths Of objects and source files; 0 is none.
 * @property {Column extends string ? string : Place[]} places 0 is the root of every tree. In the
 *   page it is deflated JSON, in base64.
 * @property {Thread[]} threads
 * @property {Profile<Column>[]} profiles
 * @property {Timeline<Column>} timeline
 * @property {Record<"place" | "min" | "p50" | "p99" | "max" | "size", Column>} latencies Each row
 *   is a Latency, and owns the next `size` buckets.
 * @property {{low: Column, count: Column}} buckets
 * @property {{time: Column, bytes: Column} | null} heap The most that was live in each step.
 * @property {Record<number, string>} sources The text of files, by path.
 */

/**
 * A function, a source line or an event: name, object path, source path, line and kind.
 * @typedef {[string, number, number, number, PlaceKind]} Place
 * @typedef {"program" | "library" | "kernel" | "other"} PlaceKind
 */

/** @typedef {{pid: number, tid: number, fiber: number, name: string}} Thread */

/**
 * One thing measured over a tree of places. Each node has a count and a value of its own, which
 * leave out those of its children. Node 0 is the root, and a parent comes before its children.
 * @template [Column=Float64Array]
 * @typedef {object} Profile
 * @property {"calls" | "samples" | "events" | "waiting" | "heap" | "lines"} kind
 * @property {string} countName Empty if the counts mean nothing.
 * @property {string} valueName Empty if the values mean nothing.
 * @property {Unit} unit Of the values.
 * @property {{parent: Column, place: Column, count: Column, value: Column}} nodes
 * @property {{count: Column, value: Column} | null} baseline The older side of a comparison.
 * @property {Cells<Column> | null} cells Null if the profile cannot be narrowed.
 * @property {number} resolution How exactly the cells are placed in time; 0 is exactly.
 * @typedef {"ns" | "bytes" | ""} Unit
 */

/**
 * The same counts and values by time and thread. A cell's count falls at its start, and its value
 * is spread evenly over its length.
 * @template [Column=Float64Array]
 * @typedef {Record<"start" | "length" | "thread" | "node" | "count" | "value", Column>} Cells
 */

/**
 * Each row owns the next `size` spans, which are in time order and do not overlap. A span with a
 * count above 1 stands for that many short ones. `label` is a length in bytes, within `labels`.
 * @template [Column=Float64Array]
 * @typedef {object} Timeline
 * @property {Record<"thread" | "lane" | "depth" | "size", Column>} rows
 * @property {Record<"start" | "length" | "place" | "count" | "label", Column>} spans
 * @property {string} labels Deflated UTF-8, in base64.
 * @property {number} resolution Spans shorter than this may have been merged.
 */

/**
 * The durations of one function's calls; each bucket is a power of two, or 0, and a count.
 * @typedef {object} Latency
 * @property {number} place
 * @property {number} min
 * @property {number} p50
 * @property {number} p99
 * @property {number} max
 * @property {[number, number][]} buckets
 */

export const Lane = { offCpu: 0, systemCalls: 1, marks: 2, calls: 3, samples: 4 };
