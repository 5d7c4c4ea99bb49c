/* One clause, compiled for one place that it is attached to. */
#ifndef SCRIPT_COMPILE_PROGRAM_H
#define SCRIPT_COMPILE_PROGRAM_H

#include "fetch/site.h"
#include "runtime/script/code.h"
#include "script/script.h"
#include "stream/catalog.h"

/* The ways into a program. Each is for a kind of hook. */
enum script_start {
    START_HIT,   /* also a return that cannot be another function's, and needs no entry */
    START_ENTRY, /* notes the call, with what the clause will need from there */
    START_OWN_RETURN,
    START_OTHER_RETURN,     /* of code that the function may have jumped to */
    START_JUMP,             /* to a place that is known only now */
    START_OVERRIDDEN,       /* at the entry: the return of a call that is not going to run */
    START_OTHER_OVERRIDDEN, /* the same, at a function that it may have jumped to */
    START_PAUSE,            /* after each of those that run the clause, if it calls delay() */
    START_VERDICT,          /* last of all at the entry, if it calls override() */
    START_COUNT,
};

#define NO_START UINT32_MAX

/* A number or a text of an event that a clause uses: a field, or something inside one. */
struct event_value {
    uint32_t field;   /* the type's count of fields for one that only other system calls have */
    const char *name; /* of the field */
    const char *path; /* from the field to it, as in ".size.width" or "[2]"; empty for the field */
    /* The controller sets these from the first event that has it. */
    enum script_kind kind; /* KIND_AWAITED until then; KIND_VOID if the path leads nowhere */
    bool is_signed, is_float;
    bool is_name; /* of a number, as an enumerator is */
};

/*
 * Where the controller puts one of those before it runs the program. The word at the slot is a
 * trouble plus 1, or 0. The next has the number that a name stands for, and the value follows.
 */
struct field_input {
    uint32_t value; /* its index in the event's shape */
    uint32_t slot;
};

/* All of it lives as long as the script. */
struct script_program {
    uint32_t number; /* among the script's programs */
    uint32_t clause;
    const char *probe_name; /* if it is for the kernel */
    const struct script_instruction *code;
    uint32_t count;
    uint32_t starts[START_COUNT];
    bool needs_entry;
    bool is_provisional; /* it has met a type that is not known yet */
    /* Each is a SCRIPT_TROUBLE until it is made the SCRIPT_CONSTANT of that object's bias. */
    const struct fetch_import *imports;
    uint32_t import_count;
    const struct field_input *inputs;
    uint32_t input_count;
};

/* An event that the controller runs a clause for. */
struct event_shape {
    const struct catalog *catalog;
    const struct event_type *type;
    VECTOR(struct event_value) values; /* the compiler adds those that the clause asks for */
    bool is_exit;
    /* Looks up a constant that goes with these events, such as O_CREAT. It may be NULL. */
    bool (*find_constant)(const char *name, uint64_t *out);
};

/* A field of a tracepoint. */
struct kernel_field {
    const char *name, *type; /* as they are declared */
    uint32_t offset, size;
    uint32_t width; /* of the value, or of each element */
    bool is_signed, is_array, is_text;
    bool is_dynamic; /* it starts with the offset of its data from `base` */
    uint32_t base;
};

/* What is known of a place at which the kernel runs a clause. */
struct kernel_place {
    const struct kernel_field *fields;
    uint32_t field_count;
    struct kernel_function function;                       /* of fentry and fexit */
    uint64_t (*find_symbol)(void *data, const char *name); /* gives 0 for none */
    void *data;
};

/* Where a clause is. Without a site or an event, it is in the controller, as BEGIN is. */
struct clause_place {
    uint32_t clause;
    const struct attach_point *point;
    const struct probe *probe; /* of a point that is one */
    const char *probe_name;
    const char *function; /* of a site */
    const struct fetch_site *site;
    struct event_shape *event;
    const struct kernel_place *kernel;
};

/* Finds the types of the maps, and the mistakes that show before there is a program to trace. */
struct sonde_error *script_check(struct script *script, const struct probe *const *probes);

/* The same for one clause at one place. Unlike script_compile, it leaves unknown types open. */
struct sonde_error *script_try(struct script *script, const struct clause_place *place);

/* `lost_name` is set to a variable that is optimized out there, if there is one. */
struct sonde_error *script_compile(struct script *script, const struct clause_place *place,
                                   const struct script_program **out, const char **lost_name);

/* NULL for a number that none has. */
const struct script_program *script_program_numbered(const struct script *script, uint64_t number);

#endif
