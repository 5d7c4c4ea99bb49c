/*
 * NAME@plt: an object's calls of a function that the loader binds. The sites are the calling
 * instructions, so it makes no difference which kind of PLT there is, if any, or when it is bound.
 */
#include "base/demangle.h"
#include "base/nearest.h"
#include "resolve/import_calls.h"
#include "resolve/resolver.h"
#include "stream/names.h"

#define MOST_NAMED 4

/* The compiler's own start-up code and unwind tables have these in nearly every program. */
static bool is_of_toolchain(const char *name)
{
    return strcmp(name, "__cxa_finalize") == 0 || strstr(name, "_personality_v0");
}

static enum import_way way_of(const struct import *import)
{
    size_t jumps = 0;
    VECTOR_EACH (call, &import->calls)
        jumps += call->is_jump;
    return !jumps ? IMPORT_BY_CALL : jumps == import->calls.count ? IMPORT_BY_JUMP : IMPORT_BY_BOTH;
}

/* Its values are compiled once, as for the entry of a function without debug information. */
static void emit(struct resolver *resolver, const struct import *import)
{
    const struct function entry = {import->address, .symbol = NO_SYMBOL};
    struct fetch_site site = resolver_site(resolver, import->address.value);
    site.code = pool_copy(resolver->pool, &entry, sizeof entry);
    site.starts_frame = true;
    site.import_way = way_of(import);
    SCOPED_BUFFER scratch = {0};
    struct draft draft = {
        .point = {.address = import->address,
                  .symbol = pool_format(resolver->pool, "%s" IMPORT_SUFFIX,
                                        demangle(import->name, &scratch)),
                  .is_approximate = import->has_other_uses && import->calls.count,
                  .skip_reason = import->calls.count
                                     ? NULL
                                     : "no instruction calls it but through a pointer; probe it in "
                                       "its library, without @plt"},
        .sites = &site,
        .site_count = 1,
        .import = import,
    };
    resolver_emit(resolver, &draft);
}

static void add_name(struct buffer *names, size_t *count, const char *name)
{
    SCOPED_BUFFER scratch = {0};
    if (++*count <= MOST_NAMED)
        buffer_format(names, "%s%s", names->size ? ", " : "", demangle(name, &scratch));
}

struct sonde_error *resolve_imports(struct resolver *resolver)
{
    const struct probe *probe = resolver->probe;
    if (!resolver->request->may_hook_calls)
        return error_hint(
            probe_error(probe, probe->place.span, "@plt works only in a command, or with -p"),
            "Probe the function in its library, as in 'libc!read'.");
    SCOPED(import_list_free) import_list imports = imports_find(resolver->object);
    SCOPED_NAME_MATCHER matcher;
    name_matcher_start(&matcher, &probe->place.function);
    SCOPED_BUFFER unseen = {0};
    size_t unseen_count = 0;
    VECTOR_EACH (import, &imports) {
        bool is_called = import->calls.count;
        if ((!is_called && !import->is_function) || !name_matches(&matcher, import->name))
            continue;
        if (is_called || !probe->place.function.is_glob)
            emit(resolver, import);
        if ((is_called ? import->has_other_uses : probe->place.function.is_glob) &&
            !is_of_toolchain(import->name))
            add_name(&unseen, &unseen_count, import->name);
    }
    if (unseen_count > MOST_NAMED)
        buffer_format(&unseen, " and %zu more", unseen_count - MOST_NAMED);
    if (unseen_count && !resolver->request->inspect)
        resolver_warn_of_omission(resolver,
                                  "%s may also call %s through a pointer. @plt does not see such "
                                  "calls, and marks the counts ~",
                                  path_file_name(object_path(resolver->object)),
                                  buffer_string(&unseen));
    return NULL;
}

struct sonde_error *no_import(const struct probe *probe, struct object *object)
{
    SCOPED(import_list_free) import_list imports = imports_find(object);
    struct nearest nearest = {.wanted = probe->place.function.text};
    SCOPED_BUFFER scratch = {0};
    VECTOR_EACH (import, &imports)
        if (import->calls.count)
            nearest_offer(&nearest, demangle(import->name, &scratch));
    struct sonde_error *error =
        probe_error(probe, probe->place.function.span, "%s does not call %s in a library",
                    object_path(object), probe->place.function.text);
    return imports.count
               ? error_hint(nearest_hint(&nearest, error),
                            "`sonde probe -x OBJECT -F '*@plt'` lists the functions that it calls.")
               : error_hint(error, "It is linked statically, so probe the function without @plt.");
}
