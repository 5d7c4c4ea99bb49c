#include "engine/arming/tracer.h"

void tracer_report_error(struct tracer *tracer, const struct process *process,
                         struct sonde_error *error)
{
    if (error && process->is_first && !tracer->milestones.started) {
        milestones_report_start(&tracer->milestones, error);
    } else if (error) {
        catalog_warn_of_omission(tracer->setup->catalog, "%s", sonde_error_message(error));
        sonde_error_free(error);
    }
}

struct round process_round(struct tracer *tracer, const struct process *process)
{
    return (struct round){
        .definitions = &tracer->definitions,
        .image = process->image,
        .counters_offset = process->counters_offset,
        .counter_capacity = process->counter_capacity,
        .is_static = process->is_static,
    };
}
