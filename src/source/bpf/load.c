/* Has the kernel verify and take a hook's program. */
#include "source/bpf/state.h"

#include <errno.h>

enum {
    LOG_SIZE = 4 << 20,
    /* The verifier follows each turn of a loop, so the limit is lowered until it can. */
    MOST_TURNS = 8000,
    FEWEST_TURNS = 8,
    MOST_FEXIT_WORDS = 6,
    OWN_FRAMES = 2, /* of a program that is given no registers, and of what calls it */
    NAME_SIZE = 64,
};

static enum bpf_prog_type type_of_hook(const struct ebpf_hook *hook)
{
    const enum attach_kind kind = hook->place.point->point->kind;
    if (hook->busy_variable)
        return BPF_PROG_TYPE_RAW_TRACEPOINT;
    if (hook->is_fexit || kind == ATTACH_FENTRY || kind == ATTACH_FEXIT)
        return BPF_PROG_TYPE_TRACING;
    if (hook->host || attach_is_at_function(kind))
        return BPF_PROG_TYPE_KPROBE;
    if (kind <= ATTACH_INTERVAL || kind == ATTACH_RAW_TRACEPOINT)
        return BPF_PROG_TYPE_RAW_TRACEPOINT;
    return kind == ATTACH_TRACEPOINT ? BPF_PROG_TYPE_TRACEPOINT : BPF_PROG_TYPE_PERF_EVENT;
}

bool ebpf_is_guarded(const struct ebpf_hook *hook)
{
    const enum bpf_prog_type type = type_of_hook(hook);
    return !hook->host && type != BPF_PROG_TYPE_TRACING && type != BPF_PROG_TYPE_RAW_TRACEPOINT;
}

static struct ebpf_request request_for(struct ebpf_tracer *tracer, const struct ebpf_hook *hook)
{
    const enum bpf_prog_type type = type_of_hook(hook);
    const bool has_registers = type == BPF_PROG_TYPE_KPROBE || type == BPF_PROG_TYPE_PERF_EVENT;
    return (struct ebpf_request){
        tracer->script,
        hook->program,
        hook->start,
        hook->is_fexit       ? CONTEXT_RESULT
        : hook->is_uretprobe ? CONTEXT_AFTER_RETURN
        : has_registers      ? CONTEXT_REGISTERS
                             : CONTEXT_PLAIN,
        .result_offset = hook->place.known.function.words * sizeof(uint64_t),
        .address = hook->address.value,
        .entry = hook->entry.value,
        .own_frames =
            type == BPF_PROG_TYPE_TRACING || type == BPF_PROG_TYPE_RAW_TRACEPOINT ? OWN_FRAMES : 0,
        .most_turns = MOST_TURNS,
        .is_called = hook->place.point->point->kind <= ATTACH_INTERVAL,
        .is_guarded = ebpf_is_guarded(hook),
        .may_nest = tracer->may_nest,
        .has_stack_table = tracer->has_stack_table,
        .is_timed = tracer->setup->guest && tracer->setup->guest->source,
        .passes_hit_on = type == BPF_PROG_TYPE_TRACEPOINT,
        .notes_interrupts = ebpf_must_note_interrupts(hook),
        .is_uprobe = hook->host != NULL,
        .busy_variable = hook->busy_variable,
        .scope = &tracer->scope,
        .troubles = &tracer->troubles,
    };
}

static struct sonde_error *link_maps(struct ebpf_tracer *tracer, const struct ebpf_hook *hook,
                                     struct ebpf_code *code)
{
    VECTOR_EACH (each, &code->instructions)
        if (each->code == (BPF_LD | BPF_DW) && each->src_reg && each->src_reg != BPF_PSEUDO_BTF_ID)
            TRY(ebpf_find_map(tracer, hook->program, code, each->imm, &each->imm));
    return NULL;
}

/* Gives 0 for the kernel itself, as a load takes it. */
static int open_types_of(const char *module)
{
    for (uint32_t id = 0; module && bpf_btf_get_next_id(id, &id) == 0;) {
        char name[NAME_SIZE] = "";
        struct bpf_btf_info info = {.name = (uintptr_t)name, .name_len = sizeof name};
        SCOPED_FD int fd = bpf_btf_get_fd_by_id(id);
        if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof info}) == 0 && info.kernel_btf &&
            strcmp(name, module) == 0)
            return take_fd(&fd);
    }
    return 0;
}

/* Gives a negative errno after a failure. `log` may be NULL. */
static int load_code(const struct ebpf_hook *hook, const struct ebpf_code *code, char *log)
{
    const enum bpf_prog_type type = type_of_hook(hook);
    struct bpf_prog_load_opts options = {sizeof options, .log_level = log != NULL,
                                         .log_size = log ? LOG_SIZE : 0};
    options.log_buf = log;
    if (type == BPF_PROG_TYPE_TRACING) {
        options.expected_attach_type =
            hook->place.point->point->kind == ATTACH_FENTRY ? BPF_TRACE_FENTRY : BPF_TRACE_FEXIT;
        options.attach_btf_id = hook->place.known.function.id;
        options.attach_btf_obj_fd = open_types_of(hook->place.known.function.module);
    }
    /* The helpers that read memory are only for programs that say this. */
    int fd = bpf_prog_load(type, "sonde", "Dual MIT/GPL", code->instructions.items,
                           code->instructions.count, &options);
    if (options.attach_btf_obj_fd)
        close((int)options.attach_btf_obj_fd);
    return fd;
}

/* The verifier's reason is its last line but for the one that counts its work. */
static struct sonde_error *explain(const struct ebpf_tracer *tracer, const struct ebpf_hook *hook,
                                   const struct ebpf_code *code, int failure)
{
    SCOPED_FREE char *log = memory_zeroed(1, LOG_SIZE);
    const char *reason = strerror(failure);
    cleanup_fd(&(int){load_code(hook, code, log)});
    for (char *rest = log, *line; (line = strsep(&rest, "\n"));)
        if (*line && strncmp(line, "processed ", strlen("processed ")) != 0)
            reason = line;
    return script_error(&tracer->script->tree, hook->place.point->point->span,
                        "the kernel does not take the clause for %s: %s", hook->place.name, reason);
}

/* Gives a negative errno in the hook's descriptor if the kernel refuses. */
static void load_or_share(struct ebpf_tracer *tracer, struct ebpf_hook *hook,
                          const struct ebpf_code *code)
{
    const enum bpf_prog_type type = type_of_hook(hook);
    const uint64_t hash =
        hash_bytes(code->instructions.items, code->instructions.count * sizeof(struct bpf_insn)) +
        hash_number((uintptr_t)hook->place.point);
    const uint64_t known =
        type == BPF_PROG_TYPE_TRACING ? 0 : map_get(&tracer->programs_by_code, hash + type);
    hook->fd = known ? tracer->programs.items[known - 1].fd : load_code(hook, code, NULL);
    if (known || hook->fd < 0)
        return;
    VECTOR_PUSH(&tracer->programs,
                (struct loaded_program){ebpf_keep(tracer, hook->fd), hook->program->clause,
                                        .is_witness = hook->busy_variable != 0});
    map_put(&tracer->programs_by_code, hash + type, tracer->programs.count);
}

static struct sonde_error *load_as_it_is(struct ebpf_tracer *tracer, struct ebpf_hook *hook)
{
    for (struct ebpf_request request = request_for(tracer, hook);; request.most_turns /= 4) {
        SCOPED_FREE struct ebpf_code code = {0};
        TRY(ebpf_translate(&request, &code));
        TRY(link_maps(tracer, hook, &code));
        load_or_share(tracer, hook, &code);
        if (hook->fd >= 0)
            return NULL;
        if (hook->fd != -E2BIG && hook->fd != -EFAULT)
            return explain(tracer, hook, &code, -hook->fd);
        if (!code.has_loops || request.most_turns < FEWEST_TURNS)
            return ebpf_too_large(tracer->script, hook->program->clause);
    }
}

/* A kretprobe follows only a few calls at once, and misses the rest. fexit has no such limit. */
static bool load_as_fexit(struct ebpf_tracer *tracer, struct ebpf_hook *hook)
{
    struct kernel_function *function = &hook->place.known.function;
    for (uint32_t i = 0; i < hook->program->count; i++)
        if (hook->program->code[i].opcode == SCRIPT_STACK && hook->program->code[i].c)
            return false;
    if (!kernel_function_named(tracer->script->tree.kernel_types, hook->place.module,
                               hook->place.function, function) ||
        function->words > MOST_FEXIT_WORDS)
        return false;
    hook->is_fexit = true;
    struct sonde_error *error = load_as_it_is(tracer, hook);
    hook->is_fexit = !error;
    sonde_error_free(error);
    return hook->is_fexit;
}

struct sonde_error *ebpf_load(struct ebpf_tracer *tracer, struct ebpf_hook *hook)
{
    if (hook->place.point->point->kind == ATTACH_KRETPROBE && load_as_fexit(tracer, hook))
        return NULL;
    return load_as_it_is(tracer, hook);
}
