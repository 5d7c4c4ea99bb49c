/* Why a point is left out. */
#ifndef PATCH_SKIP_H
#define PATCH_SKIP_H

enum skip_reason {
    SKIP_NONE,
    SKIP_NO_ROOM_AT_ENTRY,
    SKIP_NO_ROOM_AT_EXIT,
    SKIP_NO_ROOM_AT_LOOP,
    SKIP_NO_ROOM,
    SKIP_NOT_AN_INSTRUCTION,
    SKIP_UNDECODABLE,
    SKIP_UNKNOWN_JUMP,
    SKIP_UNTOUCHABLE,
    SKIP_UNKNOWN_LANDING_PADS,
    SKIP_OUT_OF_REACH,
    SKIP_NO_MEMORY,
    SKIP_SECCOMP,
    SKIP_CHANGED,
    SKIP_UNWRITABLE,
    SKIP_UNSTOPPABLE,
    SKIP_REASON_COUNT,
};

const char *skip_reason_text(enum skip_reason reason);

#endif
