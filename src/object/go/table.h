/*
 * The table of functions that Go's runtime prints its own stacks from, often called pclntab. No
 * strip removes it. This reads the formats of Go 1.18 and later, for 64-bit programs.
 */
#ifndef OBJECT_GO_TABLE_H
#define OBJECT_GO_TABLE_H

#include "base/cursor.h"

struct go_table {
    bool has_start_lines; /* as from Go 1.20 on */
    uint8_t pc_unit;
    uint32_t function_count;
    struct cursor names, unit_files, files, runs, functions;

    /* The table does not say where these two are, so its reader fills them in. */
    uint64_t text;        /* the address that functions count from */
    struct cursor extras; /* inlined calls and the like; empty if they were not found */
};

enum go_function_flag {
    GO_STARTS_STACK = 1 << 0,
    GO_SWITCHES_STACK = 1 << 1,
    GO_IS_ASSEMBLY = 1 << 2,
};

/* What a function has for each of its instructions. */
enum go_column {
    GO_FRAME_SIZE, /* how far the stack pointer is below where it was at the entry */
    GO_FILE,       /* for go_file_name */
    GO_LINE,
    GO_INLINED_CALL, /* for go_inlined_call, or -1 */
    GO_COLUMN_COUNT,
};

struct go_function {
    const char *name;
    uint64_t start;
    uint64_t end;        /* of the padding after it */
    uint32_t start_line; /* 0 if unknown */
    uint32_t unit;       /* the same for the functions of one package */
    /* Of the room in its caller's frame for arguments and results. Negative if unknown. */
    int32_t arguments_size;
    uint8_t flags;
    uint32_t columns[GO_COLUMN_COUNT];
    struct cursor inlined_calls;
    struct cursor argument_layout;
};

/* The instructions from `start` to `end` have one value in a column. */
struct go_run {
    uint64_t start, end;
    int32_t value;

    struct cursor rest;
    uint64_t limit;
    uint8_t pc_unit;
};

struct go_inlined_call {
    const char *name;
    uint64_t caller;     /* an address that has the call's own file, line and inlined call */
    uint32_t start_line; /* 0 if unknown */
};

/* False unless the bytes start with such a table. */
bool go_table_read(struct cursor bytes, struct go_table *out);

/* False if the entry is damaged. */
bool go_function_read(const struct go_table *table, uint32_t index, struct go_function *out);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *out);
/* The end of its last instruction. */
uint64_t go_function_code_end(const struct go_table *table, const struct go_function *function);
/* How many parameters it has, or -1 if the table does not list them all. */
int go_parameter_count(const struct go_function *function);

/* Stands before the first run of a column. */
struct go_run go_runs(const struct go_table *table, const struct go_function *function,
                      enum go_column column);
/* False after the last. */
bool go_run_next(struct go_run *run);
/* A column's value at an address, or -1. */
int32_t go_value_at(const struct go_table *table, const struct go_function *function,
                    enum go_column column, uint64_t address);

/* NULL if there is none of that number. */
const char *go_file_name(const struct go_table *table, uint32_t unit, int32_t file);
bool go_inlined_call(const struct go_table *table, const struct go_function *function,
                     int32_t index, struct go_inlined_call *out);

#endif
