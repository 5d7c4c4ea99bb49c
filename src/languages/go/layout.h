/* Where a running Go program keeps what is known of its goroutines. It differs in every release. */
#ifndef LANGUAGES_GO_LAYOUT_H
#define LANGUAGES_GO_LAYOUT_H

#include "languages/language.h"

enum goroutine_field {
    GOROUTINE_STACK,   /* its two ends */
    GOROUTINE_SAVED,   /* the stack pointer and the PC, unless it runs or is in a system call */
    GOROUTINE_CALL_SP, /* this and the next are not 0 while it is in a system call or in C */
    GOROUTINE_CALL_PC,
    GOROUTINE_STATUS,
    GOROUTINE_ID,
    GOROUTINE_WAIT_REASON,
    GOROUTINE_CREATOR, /* the return address of its `go` statement */
    GOROUTINE_START,
    GOROUTINE_FIELD_COUNT,
};

#define LARGEST_GOROUTINE 1024

struct go_layout {
    uint64_t offsets[GOROUTINE_FIELD_COUNT]; /* each leaves two words before LARGEST_GOROUTINE */
    struct live_address wait_reasons;        /* an array of strings, or 0 */
};

/* Reads it from the runtime's own description of its types, which needs no symbol. */
bool go_read_layout(const struct task_request *request, struct go_layout *out);

/* The runtime's words for a goroutine's wait, or NULL. */
const char *go_wait_reason(const struct task_request *request, const struct go_layout *layout,
                           uint8_t number);

#endif
