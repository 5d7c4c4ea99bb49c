/* Probe definitions and lists of event names. */
#include "fuzz.h"

#include "spec/event_names.h"
#include "spec/probe.h"

static void use(const struct probe *probe)
{
    (void)probe_is_plain(probe);
    (void)probe_is_for_kernel(probe);
    if (probe->object.text)
        (void)pattern_matches_object(&probe->object, "/usr/lib/libc.so.6");
    if (probe->place.function.text)
        (void)pattern_matches(&probe->place.function, "ns::Type<int>::method");
    if (probe->place.source.text)
        (void)pattern_matches_source(&probe->place.source, "/src/dir/parse.c");
    (void)refused(probe_error(probe, probe->place.span, "underlined"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = text_copy_part((const char *)data, size);
    SCOPED_PROBE_LIST list = {0};
    (void)refused(probe_list_add(&list, text, NULL));
    (void)refused(probe_list_add_lines(&list, (const char *)data, size, "probes"));
    for (size_t i = 0; i < list.probes.count; i++)
        use(list.probes.items[i]);
    for (const char *rest = text; rest;)
        free(event_names_next(&rest));
    return 0;
}
