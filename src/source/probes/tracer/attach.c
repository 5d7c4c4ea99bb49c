#include "source/probes/tracer/tracer.h"

struct sonde_error *tracer_attach(struct tracer *tracer)
{
    (void)tracer;
    return error_new("probes cannot be put in a running process; give a command instead");
}
