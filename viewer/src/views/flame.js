import { FlameGraph } from "../ui/flame_graph.js";

/** @import { Context, View } from "./view.js" */

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function flameView({ session, palette }) {
  if (!session.measures.length) return null;
  const graph = new FlameGraph(session, palette);
  return {
    id: "flame",
    title: "Flame graph",
    element: graph.element,
    measured: true,
    update: () => graph.show(session.choices.measure ?? session.measures[0]),
  };
}
