/*
 * What the parts of the script compiler share. Numbers are trees of fetch/ir.h until an instruction
 * needs them, and the data of C is reached through the front end of fetch/compile.
 *
 * The first mistake is kept, and compiling goes on with values of KIND_UNKNOWN, which raise none.
 */
#ifndef SCRIPT_COMPILE_COMPILER_H
#define SCRIPT_COMPILE_COMPILER_H

#include "fetch/compile/compiler.h"
#include "runtime/script/thread.h"
#include "script/compile/program.h"

#define SCRIPT_MAX_INSTRUCTIONS 100000 /* of one clause */

/* What an expression stands for. */
struct term {
    const struct script_type *type; /* NULL for a place */
    const struct ir *ir;            /* the value, if its type takes one word */
    uint32_t slot;                  /* where the value is, if its type takes more */
    const char *literal;            /* the text of a string that is known while compiling */

    const struct ir *number; /* of an event's string that names a number, as an enumerator does */

    /* A place is an object of C that has yet to be read. */
    struct operand place;
    bool is_own;       /* it is reached from one of the program's own variables */
    bool is_from_args; /* as in struct script_type */
    bool is_at_entry;  /* it is to be read as the call begins, though the clause is at its end */
};

struct script_variable {
    const char *name;
    const struct script_type *type; /* NULL after a `let` that does not say */
    uint32_t slot;
    bool is_declared;    /* by `let` or `for`, so it is hidden once its block has ended */
    bool has_fixed_size; /* `let` has given its type */
    bool is_hidden;
    bool has_ended; /* its block is over; it is still visible, but may be given another type */
};

/* Something that the clause takes at the call's entry, and finds in this slot. */
struct kept_term {
    const struct ir *ir; /* or NULL */
    uint32_t slot;
    uint32_t words; /* may be SCRIPT_VARIABLE_SIZE */
};

typedef VECTOR(size_t) jump_list;
typedef VECTOR(struct script_instruction) instruction_vector;

struct loop {
    jump_list breaks, continues;
};

/* Where the variable of an IR_LET or an IR_FIND is, while that is being lowered. */
struct bound_slot {
    uint64_t variable;
    uint32_t slot;
    const struct bound_slot *outer;
};

struct clause_compiler {
    struct script *script;
    struct clause_place at;
    struct pool *pool; /* the script's */
    struct pool scratch;
    struct compiler front;
    struct name_scope bare_scope;
    enum trigger trigger;
    bool is_in_target; /* it is at a place in the program, even if the kernel runs it there */
    bool is_in_kernel;
    bool is_trial;         /* the code is thrown away: only types and mistakes are wanted */
    bool has_learned;      /* something new about the type of a map or a variable */
    bool is_provisional;   /* it has met a type that is not known yet */
    bool must_start_again; /* since a variable has turned out to be a real number */
    struct sonde_error *error;
    struct span span;      /* of the node in hand */
    const char *lost_name; /* a variable that is optimized out here, or NULL */

    instruction_vector code, entry_code;
    bool is_in_entry; /* instructions go to `entry_code` */
    VECTOR(struct fetch_import) imports, entry_imports;
    VECTOR(struct field_input) inputs;
    /* Temporaries take slots from the bottom, for one statement. Lasting values are at the top. */
    uint32_t next_slot, highest_slot, lasting_slots;
    VECTOR(struct script_variable) variables;
    VECTOR(struct kept_term) kept;
    instruction_vector preparations; /* run before the clause, to zero its variables */
    unsigned depth;                  /* of blocks */
    struct loop *loop;
    const struct bound_slot *bound;
    bool has_inner_steps; /* the statement in hand may change a variable that it has read */
    bool delays;
    uint32_t duration_slot; /* or 0 if the clause does not ask for it */
    uint32_t override_slot; /* whether the call is overridden, and with what; or 0 */
};

#define KNOWN(term) script_is_known((term).type)
#define WORD_SIZE ((uint32_t)sizeof(uint64_t))

/* emit.c: slots and instructions. */

/* Both keep the first error and give a term of KIND_UNKNOWN. A NULL `node` means `c->span`. */
struct term mistake(struct clause_compiler *c, const struct node *node, const char *format, ...)
    PRINTF_LIKE(3);
struct term keep_error(struct clause_compiler *c, struct sonde_error *error);
/* Adds a hint to the mistake just reported. `was_right` is whether there was none before it. */
void add_hint(struct clause_compiler *c, bool was_right, const char *hint);

#define EMIT(c, ...) emit(c, (struct script_instruction){.opcode = __VA_ARGS__})
/* Appends an instruction, and gives its index. */
size_t emit(struct clause_compiler *c, struct script_instruction instruction);
/* Appends an instruction whose result goes to a new slot, and gives the value of that slot. */
#define COMPUTE(c, ...) compute(c, (struct script_instruction){.opcode = __VA_ARGS__})
const struct ir *compute(struct clause_compiler *c, struct script_instruction instruction);
void emit_text(struct clause_compiler *c, uint32_t slot, const char *text, size_t length);
/* Makes a jump lead to the next instruction. */
void land(struct clause_compiler *c, size_t jump);
/* Gives the index of a jump that is taken if the number's truth is `when`. */
size_t emit_jump_if(struct clause_compiler *c, const struct ir *number, bool when);

uint32_t new_slots(struct clause_compiler *c, uint64_t words);
uint32_t new_lasting_slots(struct clause_compiler *c, uint64_t words);
const struct ir *slot_value(struct clause_compiler *c, uint32_t slot);
const struct ir *number_of(struct clause_compiler *c, uint64_t number);
/* Gives a slot that has the tree's value, and that must not be written to. */
uint32_t lower(struct clause_compiler *c, const struct ir *ir);
void lower_into(struct clause_compiler *c, const struct ir *ir, uint32_t slot);
/* Computes the tree into a new slot now, rather than later where its value is used. */
const struct ir *settle_number(struct clause_compiler *c, const struct ir *ir);

/* Code emitted between these two runs at the call's entry. The first gives its result's slot. */
uint32_t begin_at_entry(struct clause_compiler *c, uint32_t words);
void end_at_entry(struct clause_compiler *c, uint32_t slot, uint32_t words, bool may_fail);

/* terms.c: values as a whole. */

struct term term_of(const struct script_type *type, const struct ir *ir);
struct term unknown_term(struct clause_compiler *c, struct term a, struct term b);
struct term void_term(void);
/* Its type, for a message. */
const char *name_of(struct clause_compiler *c, struct term term);
/* The number that an event's enumerator stands for. Any other term is returned as it is. */
struct term as_number(struct term term);
struct term term_in(struct clause_compiler *c, const struct script_type *type, uint32_t slot);
struct term string_term(struct clause_compiler *c, const char *text, size_t length);
/* How many words must be zeros for a value to be empty. */
uint32_t words_to_clear(const struct clause_compiler *c, const struct script_type *type);
struct term zero_term(struct clause_compiler *c, const struct script_type *type);
struct term tuple_of(struct clause_compiler *c, const struct term *members, size_t count);
struct term member_of(struct clause_compiler *c, struct term tuple, uint32_t index);
/* The value as another type, which script_type_fits must allow. */
struct term convert(struct clause_compiler *c, struct term term, const struct script_type *type);
void put_term(struct clause_compiler *c, struct term term, uint32_t slot);

/* A value as an instruction of a map takes it. */
struct packed {
    uint32_t slot;
    uint32_t words; /* may be SCRIPT_VARIABLE_SIZE */
};

struct packed pack_terms(struct clause_compiler *c, const struct term *terms, size_t count,
                         bool needs_pack);
/* Reads a value of this type from the pack in the slot `pack`. */
struct term unpack_term(struct clause_compiler *c, const struct script_type *type, uint32_t pack);

/* fixed_texts.c: texts in the kernel. The first two are for any clause. */

/* Stands for a string or a buffer whose size is not known yet. */
struct term empty_text(struct clause_compiler *c, enum script_kind kind);
const struct ir *text_length(struct clause_compiler *c, struct term text);
/* A value is flat in a key, a map or an action: see script_flat_words. */
void fixed_copy(struct clause_compiler *c, const struct script_type *type, uint32_t to,
                bool is_to_flat, uint32_t from, bool is_from_flat);
struct term fixed_resize(struct clause_compiler *c, struct term text,
                         const struct script_type *type);
struct packed fixed_pack(struct clause_compiler *c, const struct term *terms, size_t count,
                         uint32_t head_words);
/* In their first `length` bytes, if that is not NULL. */
const struct ir *fixed_texts_differ(struct clause_compiler *c, struct term a, struct term b,
                                    const struct ir *length);
const struct ir *fixed_values_differ(struct clause_compiler *c, struct term a, struct term b);
const struct ir *fixed_text_contains(struct clause_compiler *c, struct term text, struct term part);

/* kernel.c */

/* False after a mistake, which it is to use the builtin anywhere else. */
bool require_kernel(struct clause_compiler *c, const struct node *node);
struct term compile_kernel_argument(struct clause_compiler *c, const struct node *node,
                                    uint64_t index);
struct term compile_kernel_result(struct clause_compiler *c, const struct node *node);
/* args.NAME */
struct term compile_kernel_field(struct clause_compiler *c, const struct node *node,
                                 const char *name);
struct term compile_task(struct clause_compiler *c, const struct node *node);
/* For the builtins that hide no variable of a program, since only the kernel's probes have them. */
bool compile_kernel_name(struct clause_compiler *c, const struct node *node, struct term *out);
struct term compile_kaddr(struct clause_compiler *c, const struct node *call);
struct term compile_ksym(struct clause_compiler *c, const struct node *call);
/* An address that is shown by its name. `space` is as FACT_SPACE gives it. */
struct term symbol_term(struct clause_compiler *c, const struct ir *address,
                        const struct ir *space);

/* places.c: the data of C. */

struct term read_place(struct clause_compiler *c, const struct node *node, struct term term);
/* At most `most` bytes, and no more than `length`, which may be NULL. */
struct term read_text(struct clause_compiler *c, const struct ir *address, const struct ir *length,
                      uint64_t most, enum script_reading reading);
/* Where the bytes of a place, a record or a text are, or where a number points; else NULL. */
const struct ir *address_of(struct clause_compiler *c, struct term term);
/* A char * of the program's own as the string that it points to. Passes all else through. */
struct term as_kept(struct clause_compiler *c, struct term term);
bool is_char_pointer(struct term term);
struct term compile_member(struct clause_compiler *c, const struct node *node);
/* A copy of the bytes of a struct or an array. */
struct term read_record(struct clause_compiler *c, const struct node *node, struct term term);
/* Reads a place into a pack, as a record of runtime/fetch.h. NULL unless it has a library's type.
 */
const struct shape *read_library_value(struct clause_compiler *c, struct term term, uint32_t *pack);
struct term compile_method(struct clause_compiler *c, const struct node *node);
/* Whether an optional has a value, or a variant is held. Any other term is returned as it is. */
struct term as_presence(struct clause_compiler *c, struct term term);
/* If `name` is that of one of the term's variants, makes the term whether it holds that one. */
bool compile_variant_test(struct clause_compiler *c, const struct node *name, struct term *term);
struct term compile_index(struct clause_compiler *c, const struct node *node);
struct term compile_indirection(struct clause_compiler *c, const struct node *node);

/* casts.c */

/* A struct that the script only names may be one of the program's, or of the kernel's. */
const struct type *completed(struct clause_compiler *c, const struct type *type);
/* NULL after a mistake, or if only the program can tell. */
const struct type *find_c_type(struct clause_compiler *c, const struct node *node);
struct term term_for_missing_type(struct clause_compiler *c);
const struct script_type *script_type_for(struct clause_compiler *c, const struct type *type);
struct term compile_cast(struct clause_compiler *c, const struct node *node);
struct term compile_size(struct clause_compiler *c, const struct node *node);

/* expressions.c */

/* The result may be a place of C, which compile_value would go on to read. */
struct term compile_term(struct clause_compiler *c, const struct node *node);
struct term compile_value(struct clause_compiler *c, const struct node *node);
/* The second half of compile_value. */
struct term read_value(struct clause_compiler *c, const struct node *node, struct term term);
/* The value as a map keeps it or print() shows it: the program's char * becomes its string. */
struct term compile_kept(struct clause_compiler *c, const struct node *node);
/* An integer or a pointer. */
struct term compile_whole_number(struct clause_compiler *c, const struct node *node);
/* A number that is not 0 if the expression is true. */
const struct ir *compile_condition(struct clause_compiler *c, const struct node *node);
/* An integer in a range that is known while compiling. False after a mistake. */
bool compile_constant(struct clause_compiler *c, const struct node *node, int64_t least,
                      int64_t most, int64_t *out);
/* The text of a string that is known already; NULL after a mistake. */
const char *compile_literal(struct clause_compiler *c, const struct node *node);

/* operators.c */

/* For all but && and ||, which may leave their second operand out. */
struct term apply_binary(struct clause_compiler *c, const struct node *node,
                         enum operation operation, struct term a, struct term b);

/* names.c and fields.c */

/* Whether it is a global whose name has a dot, as Go's main.total has. */
bool compile_dotted_name(struct clause_compiler *c, const struct node *node, struct term *out);

struct term compile_name(struct clause_compiler *c, const struct node *node);
/* args.NAME, or a bare name that is no builtin. */
struct term compile_own_name(struct clause_compiler *c, const struct node *node, const char *name);
struct term compile_stack(struct clause_compiler *c, const struct node *node);
const struct ir *fact_of(struct clause_compiler *c, enum script_fact fact);
/* A name that is compared with an event's enum, as the string that it is there. Else false. */
bool compile_enumerator_name(struct clause_compiler *c, const struct node *node, struct term other,
                             struct term *out);
/* Whether the event has a field of this name. */
bool compile_field_named(struct clause_compiler *c, const char *name, struct term *out);
/* For a->b, *a or a[1] over an event: a field of that name, or a part of a recorded struct. */
bool compile_recorded(struct clause_compiler *c, const struct node *node, struct term *out);
struct term no_such_field(struct clause_compiler *c, const struct node *node, const char *name);

/* maps.c */

/* For what is used as a string: if it is a map that has no type yet, that is its type. */
void expect_string(struct clause_compiler *c, const struct node *node);
struct term compile_map_read(struct clause_compiler *c, const struct node *node);
void compile_map_assignment(struct clause_compiler *c, const struct node *node);
struct term compile_map_step(struct clause_compiler *c, const struct node *node, bool is_statement);
struct term compile_delete(struct clause_compiler *c, const struct node *call);
struct term compile_has_key(struct clause_compiler *c, const struct node *call);
struct term compile_len(struct clause_compiler *c, const struct node *call);
/* Reads the next entry as (key, value), or jumps. `place` is a slot that starts as 0. */
struct term compile_next_entry(struct clause_compiler *c, const struct node *node, uint32_t place,
                               size_t *jump_at_end);

/* bars.c */

/* Gives the map the bars that a call of hist() or lhist() asks for. False after a mistake. */
bool read_bars(struct clause_compiler *c, const struct node *call, struct script_map *map);
/* The index of the bar that a number falls in. */
const struct ir *bar_of(struct clause_compiler *c, const struct script_map *map, struct term value);

/* functions.c and actions.c */

struct term compile_call(struct clause_compiler *c, const struct node *call);
struct term compile_formatted(struct clause_compiler *c, const struct node *call);
struct term compile_print(struct clause_compiler *c, const struct node *call);
struct term compile_map_action(struct clause_compiler *c, const struct node *call);
struct term compile_time(struct clause_compiler *c, const struct node *call);
struct term compile_strftime(struct clause_compiler *c, const struct node *call);
struct term compile_join(struct clause_compiler *c, const struct node *call);
struct term compile_exit(struct clause_compiler *c, const struct node *call);

/* texts.c */

struct term compile_str(struct clause_compiler *c, const struct node *call);
struct term compile_buf(struct clause_compiler *c, const struct node *call);
/* strncmp and strcontains. */
struct term compile_comparison(struct clause_compiler *c, const struct node *call);
struct term compile_strlen(struct clause_compiler *c, const struct node *call);
struct term compile_shape(struct clause_compiler *c, const struct node *call);
/* The size of an array or a struct, whether or not it has been read; 0 for anything else. */
uint64_t size_if_array(struct term term);

/* unsafe.c */

struct term compile_override(struct clause_compiler *c, const struct node *call);
struct term compile_set_errno(struct clause_compiler *c, const struct node *call);
struct term compile_delay(struct clause_compiler *c, const struct node *call);
struct term compile_signal(struct clause_compiler *c, const struct node *call);

enum pending_kind {
    PENDING_DELAY,
    PENDING_OVERRIDE,
};

/* Gives the slot of the key under which one hook leaves this for a later one. */
uint32_t pending_key(struct clause_compiler *c, enum pending_kind kind);
#define PENDING_KEY_WORDS 3
#define PENDING_VALUE_WORDS 3 /* 1, the value, and whether that is a real number */

/* statements.c */

void compile_statement(struct clause_compiler *c, const struct node *node);
struct term compile_variable(struct clause_compiler *c, const struct node *node);
struct term compile_step(struct clause_compiler *c, const struct node *node, bool is_statement);
/* Looks for ++ and -- inside a statement, whose variables must then be copied as they are read. */
void note_inner_steps(struct clause_compiler *c, const struct node *node);

/* starts.c */

/* Adds the other ways into the clause, whose own code is complete. */
void compile_starts(struct clause_compiler *c, uint32_t number, uint32_t starts[START_COUNT]);

#endif
