/* The places in the kernel that one attach point of a script means. */
#ifndef SOURCE_BPF_PLACES_H
#define SOURCE_BPF_PLACES_H

#include "script/compile/points.h"

/* In a script that `is_generated`: this and an id are the function of a kprobe of tracefs. */
#define EBPF_KPROBE_EVENT "event_"

struct ebpf_place {
    struct script_point *point;
    const char *name;     /* as `probe` gives it */
    const char *function; /* or the tracepoint's name */
    const char *module;   /* or NULL */
    uint32_t event_type;  /* and the rest, as perf_event_open takes them */
    uint64_t event_config, event_period;
    struct kernel_place known;
    bool may_be_in_interrupt; /* of an event of tracefs */
};

typedef VECTOR(struct ebpf_place) ebpf_place_list;

/*
 * For any point but one in a program. A wildcard may match nothing; a plain name may not. Whether
 * a kprobe's function is there shows as it is attached, unless `checks_functions` is set.
 */
struct sonde_error *ebpf_find_places(struct script_point *point, bool checks_functions,
                                     struct pool *pool, ebpf_place_list *out);

#endif
