import { FlameGraph } from "../ui/flame_graph.js";

/** @import { Context, View } from "./view.js" */

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function flameView({ session, palette }) {
  if (!session.measures.length) return null;
  const graph = new FlameGraph(session, palette);
  const measure = () => session.measureAmong(session.measures);
  return {
    id: "flame",
    title: "Flame graph",
    element: graph.element,
    measures: session.measures,
    measure,
    keys: () => graph.keys(),
    update: (changed) => graph.show(measure(), changed),
  };
}
