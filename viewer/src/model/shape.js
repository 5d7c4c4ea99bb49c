/*
 * What `sonde view` puts in the page, as JSON; src/output/view writes it. Times are nanoseconds
 * since the recording's start. A table is a set of equally long columns. `Column` is a string in
 * the page and a Float64Array once load.js has unpacked it.
 *
 * What a function is, what counts under recursion and what must be noted are all decided by
 * src/analysis, as for a report. The page only adds up what it is given.
 */

/**
 * @template [Column=Float64Array]
 * @typedef {object} Recording
 * @property {string} title
 * @property {number} start Later than 0 in a page of part of a recording.
 * @property {number} end
 * @property {number} originSeconds With `originRest` ns, time 0 as `sonde trace` prints it.
 * @property {number} originRest
 * @property {boolean} isPart
 * @property {boolean} isComparison
 * @property {string | null} options Those of `sonde view` that read the recording again.
 * @property {[string, string][]} facts
 * @property {Note[]} notes
 * @property {string[]} asked The probes and events of the run.
 * @property {string[]} paths Of objects and source files; 0 is none.
 * @property {Column extends string ? string : string[]} names By place. In the page it is deflated
 *   JSON, in base64.
 * @property {Record<"object" | "file" | "line" | "back" | "flags", Column>} places See places.js.
 * @property {Thread[]} threads
 * @property {Profile<Column>[]} profiles
 * @property {Timeline<Column>} timeline
 * @property {{parent: Column, place: Column}} stacks A stack is its innermost row; 0 is none.
 * @property {Record<"place" | "min" | "p50" | "p99" | "max" | "size", Column>} latencies Each row
 *   is a Latency, and owns the next `size` buckets.
 * @property {{low: Column, count: Column}} buckets
 * @property {Heap<Column>[]} heaps One for each resource that was measured.
 * @property {Lock[]} locks Most waited for first.
 * @property {number} moreLocks
 * @property {Record<number, {text?: string, problem: string}>} sources By path.
 * @property {Record<"file" | "line" | "reason", Column>} unarmed Lines that could not be probed.
 * @property {string[]} reasons
 * @property {Column extends string ? string : SlowCalls[]} slowCalls Packed as `names` is.
 * @property {Column extends string ? string : Code[]} code Likewise; most samples first.
 * @property {string} silenceDoubt Why a line with no events may have run; or empty.
 */

/**
 * @typedef {{kind: string, text: string, resource: string, isSerious: boolean}} Note
 * @typedef {{pid: number, tid: number, fiber: number, name: string}} Thread
 *
 * @typedef {object} HeapError
 * @property {boolean} isDouble
 * @property {number} count
 * @property {string} subject
 * @property {number} tid
 * @property {number} stack
 * @property {number} firstStack
 * @property {number} allocationStack
 *
 * @typedef {{shares: {stack: number, count: number, total: number}[], more: number}} LockShares
 * @typedef {Record<"name" | "kind" | "address" | "remarks", string> &
 *   Record<"pid" | "count" | "contended" | "wait" | "longest" | "hold" | "unknown", number> &
 *   Record<"holders" | "waiters", LockShares>} Lock
 */

/**
 * The instructions of one function, with the samples of one event.
 * @typedef {object} Code
 * @property {number} place
 * @property {string} event
 * @property {number} count
 * @property {number} period
 * @property {string} problem Why instructions are missing, or have no text; or empty.
 * @property {Instruction[]} instructions
 *
 * After its weights come pairs of a path and a line: its own, then those at which it is inlined.
 * @typedef {[address: string, text: string, count: number, period: number, ...lines: number[]]} Instruction
 */

/**
 * The keys are those of `sonde report --slow --json`.
 * @typedef {object} SlowCalls
 * @property {number} place
 * @property {{count: number, min_ns: number, mean_ns: number}} slow
 * @property {{count: number, mean_ns: number}} usual
 * @property {number} extra_ns
 * @property {number} unexplained_ns
 * @property {number} rest_ns
 * @property {SlowPart[]} parts
 * @property {{field: string, text: string, slow: number, usual: number}[]} values
 * @property {{field: string, slow: Spread, usual: Spread}[]} numbers
 * @property {{text: string}[]} notes
 *
 * @typedef {{kind: string, name: string, extra_ns?: number, slow: Means, usual: Means}} SlowPart
 * @typedef {{in: number, count: number, total_ns?: number, bytes?: number}} Means
 * @typedef {{min: number, mean: number, max: number}} Spread
 */

/**
 * The heap, the descriptors or the mappings.
 * @template [Column=Float64Array]
 * @typedef {object} Heap
 * @property {string} resource As -e names it.
 * @property {string} title
 * @property {Unit} unit
 * @property {string} blocks This and the next three are its words for those of a heap.
 * @property {string} allocated
 * @property {string} free
 * @property {string} freed
 * @property {{time: Column, bytes: Column} | null} series The most that was live in each step.
 * @property {number} [peakTime]
 * @property {HeapError[]} errors
 * @property {number} moreErrors
 * @property {{place: number, text: string}[]} examples What one of a site's leaks refers to.
 */

/**
 * Node 0 is the root, and a parent comes before its children.
 * @template [Column=Float64Array]
 * @typedef {{parent: Column, place: Column, flags: Column}} Tree
 */

/**
 * The count and the value of each node, without those of its children.
 * @template [Column=Float64Array]
 * @typedef {{count: Column, value: Column}} Weights
 */

/**
 * One thing measured over a tree of functions. Where stacks have lines there is a finer tree too,
 * and then the weights and the cells are of its nodes.
 * @template [Column=Float64Array]
 * @typedef {object} Profile
 * @property {"calls" | "samples" | "events" | "waiting" | "heap" | "lines"} kind
 * @property {string} resource That of its Heap; or empty.
 * @property {string} countKey
 * @property {string} valueKey
 * @property {string} countName Empty if the counts mean nothing.
 * @property {string} valueName Empty if the values mean nothing.
 * @property {Unit} unit Of the values.
 * @property {Tree<Column>} nodes
 * @property {Tree<Column> & {node: Column} | null} lines `node` is the one in `nodes`.
 * @property {Weights<Column>} own
 * @property {Weights<Column> | null} baseline The older side of a comparison.
 * @property {Cells<Column> | null} cells Null if the profile cannot be narrowed.
 * @property {number} resolution How exactly the cells are placed in time; 0 is exactly.
 * @property {boolean} hasRareCells Whether light cells were given to [rare paths].
 * @typedef {"ns" | "bytes" | ""} Unit
 */

/**
 * The same counts and values by time and thread. For calls and waits, the page has only by how
 * much a length exceeds its value.
 * @template [Column=Float64Array]
 * @typedef {Record<"start" | "length" | "thread" | "node" | "count" | "value", Column>} Cells
 */

/**
 * Each row owns the next `size` spans, which are in time order, each `gap` after the one before.
 * One with a count above 1 stands for that many short ones, with `idle` ns between them in all.
 * `label` is a length in bytes, within `labels`.
 * @template [Column=Float64Array]
 * @typedef {object} Timeline
 * @property {Record<"thread" | "lane" | "depth" | "size", Column>} rows
 * @property {Record<SpanColumn, Column>} spans
 * @property {string} labels Deflated UTF-8, in base64.
 * @property {number} resolution Spans shorter than this may have been merged.
 * @property {number} tooDeep How many calls it leaves out.
 * @typedef {"gap" | "length" | "place" | "count" | "idle" | "label" | "stack" | "cut"} SpanColumn
 */

export const Lane = { offCpu: 0, systemCalls: 1, marks: 2, spans: 3, calls: 4, samples: 5 };

/** A span of `--span` is a call in all but its row. */
export const holdsCalls = (/** @type {{lane: number}} */ { lane }) =>
  lane === Lane.calls || lane === Lane.spans;

/** src/analysis/flame/flame.h says what they mean. */
export const NodeFlag = { outermost: 1, outermostPair: 2, passesOn: 4 };

export const Cut = { beganEarlier: 1, unfinished: 2 };
