import { activityOf } from "../model/weights.js";
import { TimeChart } from "../ui/time_chart.js";

/** @import { Context } from "./view.js" */

const STEP_WIDTH = 3;
/** Fewer events than this to a step would show chance rather than activity. */
const CELLS_PER_STEP = 8;
/** But a few samples at the start must not look like work that goes on. */
const LEAST_STEPS = 50;

/**
 * The strip above every view: how busy the program was, and the chosen range.
 * @param {Context} context
 */
export function overview({ session, palette }) {
  const narrowable = session.recording.profiles.filter(({ cells }) => cells?.start.length);
  if (!narrowable.length) return null;
  const { whole } = session;
  let [computed, activity] = ["", new Float64Array()];
  const chart = new TimeChart(session, palette, "overview", () => {
    const { measure, thread } = session.choices;
    const profile = narrowable.find((each) => each === measure?.profile) ?? narrowable[0];
    let steps = Math.ceil(chart.surface.width / STEP_WIDTH);
    if (profile.kind === "samples")
      steps = Math.min(
        steps,
        Math.max(Math.ceil((profile.cells?.start.length ?? 0) / CELLS_PER_STEP), LEAST_STEPS),
      );
    if (profile.resolution)
      steps = Math.min(steps, Math.ceil((whole.end - whole.start) / profile.resolution / 2));
    const wanted = [narrowable.indexOf(profile), thread, steps].join();
    if (wanted !== computed) activity = activityOf(profile, session.scopeOf(profile), whole, steps);
    computed = wanted;
    chart.drawArea(activity, Math.max(...activity));
  });
  chart.surface.element.title = "Drag to choose a time range; double-click to clear it";
  return chart.surface.element;
}
