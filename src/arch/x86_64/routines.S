/*
 * What hooks call. The controller sees every signal before its handler runs, and takes a thread
 * out of a routine, backwards or forwards, so none of this is ever entered twice.
 */
#include "arch/x86_64/routines.h"
#include "base/buckets.h"
#include "runtime/fold_offsets.h"
#include "runtime/script/offsets.h"

#include <asm/unistd.h>

#define FUTEX_WAIT 0
#define FUTEX_WAKE 1

        .intel_syntax noprefix
        .section .text.first, "ax"

.macro  stages name, traits
        .short \name - header, \name\()_saved - header, \name\()_flags_saved - header
.if (\traits) & RUNS_C_CODE
        .short \name\()_in_c_code - header
.else
        .short \name\()_done - header
.endif
        .short \name\()_done - header, \name\()_end - header, \traits
.endm

        .globl header
header:
        .ascii "sonde stubs\0"
        .long 0
        /* In the order of enum routine. */
        stages record, CLAIMS_RECORD
        stages careful_record, CLAIMS_RECORD | SAVES_FLAGS
        stages target_record, CLAIMS_RECORD | SAVES_FLAGS | PUSHES_TARGET
        stages careful_count, SAVES_FLAGS
        stages probe, RUNS_C_CODE | CLAIMS_RECORD | SAVES_FLAGS
        stages fold, RUNS_C_CODE | CLAIMS_RECORD
        stages fold_entry, RUNS_C_CODE | CLAIMS_RECORD | SAVES_ALL
        stages fold_exit, RUNS_C_CODE | CLAIMS_RECORD | SAVES_ALL
        stages careful_fold, RUNS_C_CODE | CLAIMS_RECORD | SAVES_FLAGS
        stages target_fold, RUNS_C_CODE | CLAIMS_RECORD | SAVES_FLAGS | PUSHES_TARGET
        stages span_start, RUNS_C_CODE | SAVES_ALL
        stages span_end, RUNS_C_CODE | SAVES_ALL
        stages notice, SAVES_FLAGS | SAVES_ALL
        stages guard, SAVES_FLAGS
        stages bit_guard, SAVES_FLAGS
        stages stub_guard, SAVES_FLAGS
        stages shortcut, RUNS_SCRIPT
        stages claim, SAVES_FLAGS | SAVES_ALL | REPEATS_HOOK
        stages record_wait, SAVES_FLAGS | SAVES_ALL
        stages careful_record_wait, SAVES_FLAGS | SAVES_ALL
        stages target_record_wait, SAVES_FLAGS | SAVES_ALL | PUSHES_TARGET
        .short shortcut_refused - header
        .short c_code - header

        .balign 8
timeout:
        .quad 0, RUNTIME_WAIT_NS
hash_factor:
        .quad FOLD_HASH_FACTOR

.macro  save name, flags=1, all=0
\name:
        mov [rsp + SLOT_RAX], rax
        mov [rsp + SLOT_RDX], rdx
        mov [rsp + SLOT_RCX], rcx
.if \all
        mov [rsp + SLOT_RDI], rdi
        mov [rsp + SLOT_RSI], rsi
        mov [rsp + SLOT_R10], r10
        mov [rsp + SLOT_R11], r11
.endif
\name\()_saved:
.if \flags
        lahf
        seto al
        mov [rsp + SLOT_FLAGS], rax
.endif
\name\()_flags_saved:
.endm

.macro  restore flags=1, all=0
.if \flags
        mov eax, [rsp + SLOT_FLAGS]
        add al, 0x7f
        sahf
.endif
        mov rax, [rsp + SLOT_RAX]
        mov rdx, [rsp + SLOT_RDX]
        mov rcx, [rsp + SLOT_RCX]
.if \all
        mov rdi, [rsp + SLOT_RDI]
        mov rsi, [rsp + SLOT_RSI]
        mov r10, [rsp + SLOT_R10]
        mov r11, [rsp + SLOT_R11]
.endif
.endm

/* Leaves the control page's address in rax. */
.macro  if_let_go label
        mov rax, gs:[BLOCK_CONTROL]
        test dword ptr [rax + CONTROL_OWNER], CONTROL_OWNER_GONE
        jnz \label
        test dword ptr gs:[BLOCK_FLAGS], BLOCK_IS_QUIET
        jnz \label
.endm

/* While the block's wake word is edx. Needs the control page's address in rax. */
.macro  nap
        pause
        cmp dword ptr [rax + CONTROL_NO_SYSTEM_CALLS], 0
        jne 9f
        mov rdi, gs:[BLOCK_SELF]
        add rdi, BLOCK_WAKE
        mov esi, FUTEX_WAIT
        lea r10, [rip + timeout]
        mov eax, __NR_futex
        syscall
9:
.endm

.macro  claim_if_in_lobby flags, all
        test dword ptr gs:[BLOCK_FLAGS], BLOCK_IS_SEAT
        jz 9f
        restore \flags, \all
        jmp claim
9:
.endm

/* Leaves block_next_position in rcx. */
.macro  next_position
        mov rcx, gs:[BLOCK_HEAD]
        cmp rcx, gs:[BLOCK_FOLD_END]
        cmovb rcx, gs:[BLOCK_FOLD_END]
.endm

/*
 * Once the controller is gone, threads may share a block. They then garble its ring, but the mask
 * keeps them inside it.
 */
.macro  recorder name, flags, target
        .set pushed, 8 + 8 * \target
        .set size, RECORD_SIZE + RECORD_SIZE * \target
        .balign 64
        save \name, \flags
        next_position
        lea rax, [rcx + size]
        cmp rax, gs:[BLOCK_LIMIT]
        ja \name\()_full
        mov gs:[BLOCK_CLAIMED], rax
.if \target
        sub rax, RECORD_SIZE
        and rax, gs:[BLOCK_MASK]
        add rax, gs:[BLOCK_RING]
        mov rdx, [rsp + 16]
        mov dword ptr [rax], 8
        mov [rax + 4], rdx
.endif
        and rcx, gs:[BLOCK_MASK]
        add rcx, gs:[BLOCK_RING]
        prefetchw [rcx + 256] /* the controller read that line last */
        lea rax, [rsp + 8 + pushed + RED_ZONE]
        mov [rcx], rax
        mov eax, [rsp + 8]
        mov [rcx + 12], eax
        rdtsc
        mov [rcx + 8], eax
        mov [rcx + 6], dx
        mov rax, gs:[BLOCK_CLAIMED]
        mov gs:[BLOCK_HEAD], rax
\name\()_done:
        restore \flags
        ret pushed + RED_ZONE
\name\()_end:

        /* From a routine's end to the start of the next, its work is not done. */
\name\()_full:
        restore \flags

        save \name\()_wait, 1, 1
1:      if_let_go \name\()_wait_done
        claim_if_in_lobby 1, 1
        test dword ptr gs:[BLOCK_FLAGS], BLOCK_IS_LOSSY
        jnz 3f
        cmp dword ptr gs:[BLOCK_WAITING], 0
        jne 5f
        rdtsc
        mov gs:[BLOCK_WAIT_BEGAN], eax
        mov gs:[BLOCK_WAIT_BEGAN + 4], edx
        mov rax, gs:[BLOCK_CONTROL]
5:      mov edx, gs:[BLOCK_WAKE]
        mov ecx, 1
        xchg gs:[BLOCK_WAITING], ecx
        next_position
        add rcx, size
        cmp rcx, gs:[BLOCK_LIMIT]
        jbe 2f
        nap
        jmp 1b
2:      mov dword ptr gs:[BLOCK_WAITING], 0
        restore 1, 1
        jmp \name
3:      next_position
        cmp rcx, gs:[BLOCK_GAP]
        je 4f
        lea rsi, [rcx + RECORD_SIZE]
        and rcx, gs:[BLOCK_MASK]
        add rcx, gs:[BLOCK_RING]
        rdtsc
        mov [rcx + 6], dx
        mov [rcx + 8], eax
        mov dword ptr [rcx + 12], RECORD_GAP_WORD
        mov gs:[BLOCK_GAP], rsi
        mov gs:[BLOCK_HEAD], rsi
4:      mov eax, [rsp + 8]
        and eax, RECORD_KIND_MASK
        lock inc qword ptr gs:[BLOCK_DROPPED + 8 * rax]
\name\()_wait_done:
        restore 1, 1
        ret pushed + RED_ZONE
\name\()_wait_end:
.endm

        recorder record, 0, 0
        recorder careful_record, 1, 0
        recorder target_record, 1, 1

        /* The word is the counter's offset in the block. */
        .balign 32
        save careful_count
        mov rcx, [rsp + 8]
        inc qword ptr gs:[rcx]
careful_count_done:
        restore
        ret 8 + RED_ZONE
careful_count_end:

.macro  notice_if name, jump
        \jump \name\()_end
\name\()_done:
        restore
        ret 8 + RED_ZONE
\name\()_end:
        restore
        jmp notice
.endm

        /* A notice only if the first argument is the word's number. */
        save guard
        mov eax, [rsp + 8]
        shr eax, NOTICE_NUMBER_SHIFT
        cmp eax, edi
        notice_if guard, je

        /* Only if the third has the bit of that number. */
        save bit_guard
        mov eax, [rsp + 8]
        shr eax, NOTICE_NUMBER_SHIFT
        bt edx, eax
        notice_if bit_guard, jc

        /* Only if a signal has found the thread in a stub. */
        save stub_guard
        test dword ptr gs:[BLOCK_FLAGS], BLOCK_HAS_STUB_FRAME
        notice_if stub_guard, jnz

        /* Waits for the controller to stop the thread, do what the word asks, and move it on. */
        save notice, 1, 1
1:      if_let_go notice_done
        claim_if_in_lobby 1, 1
        mov dword ptr gs:[BLOCK_REQUEST], 1
        mov dword ptr [rax + CONTROL_DOORBELL], 1
        cmp dword ptr [rax + CONTROL_NO_SYSTEM_CALLS], 0
        jne 2f
        lea rdi, [rax + CONTROL_DOORBELL]
        mov esi, FUTEX_WAKE
        mov edx, 1
        mov eax, __NR_futex
        syscall
2:      mov rax, gs:[BLOCK_CONTROL]
        mov edx, gs:[BLOCK_WAKE]
        nap
        /* A child that is not traced has its parent's block, and the parent was stopped instead. */
        test dword ptr gs:[BLOCK_FLAGS], BLOCK_IS_SHARED
        jnz 1b
        cmp dword ptr gs:[BLOCK_REQUEST], 0
        jne 1b
notice_done:
        restore 1, 1
        ret 8 + RED_ZONE
notice_end:

        /*
         * Takes one of the lobby's spare blocks, and has the hook call its routine again. A child
         * that is not traced has its parent's seat, and so gets the same block.
         */
        save claim, 1, 1
1:      if_let_go 4f
        mov rsi, gs:[BLOCK_CLAIMED_BLOCK]
        test rsi, rsi
        jnz 6f
        mov rdi, gs:[BLOCK_LOBBY]
        mov rdx, gs:[BLOCK_CLAIMANT]
        xor ecx, ecx
2:      mov rsi, [rdi + 8 * rcx]
        test rsi, rsi
        jz 3f
        mov rax, rdi
        lock cmpxchg [rsi + BLOCK_CLAIMANT], rdx
        je 5f
        inc ecx
        cmp ecx, LOBBY_SEATS
        jb 2b
        /* If it stays so, the controller will give it one. */
3:      mov dword ptr gs:[BLOCK_REQUEST], 1
        mov rax, gs:[BLOCK_CONTROL]
        mov dword ptr [rax + CONTROL_DOORBELL], 1
        pause
        jmp 1b
5:      xor eax, eax
        lock cmpxchg gs:[BLOCK_CLAIMED_BLOCK], rsi
        cmovne rsi, rax
6:      wrgsbase rsi
4:      sub qword ptr [rsp], HOOK_CALL_SIZE
claim_done:
        restore 1, 1
        ret
claim_end:

.macro  store_register name, number
        mov gs:[BLOCK_REGISTERS + 8 * \number], \name
.endm

.macro  load_register name, number
        mov \name, gs:[BLOCK_REGISTERS + 8 * \number]
.endm

/*
 * The start of a routine that may run C code. If `plain` is given, that routine does instead while
 * the thread is not to fold, and rax is left with the ring's head.
 *
 * None of these is ever entered twice: a hook that finds one under way counts its hit as dropped.
 */
.macro  begin_hook name, flags, all, plain
        .balign 64
        save \name, \flags, \all
.ifb \plain
        cmp dword ptr gs:[BLOCK_HOOK_STATE], 0
        jne \name\()_refused
        mov qword ptr gs:[BLOCK_HOOK_STATE], HOOK_HAS_BEGUN
.else
        /* A child that is not traced may share the block. Beside the clock, the lock costs little. */
        lock bts dword ptr gs:[BLOCK_HOOK_STATE], 0
        jc \name\()_refused
        mov rax, gs:[BLOCK_HEAD]
        cmp rax, gs:[BLOCK_FOLD_FROM]
        jb \name\()_plain
.endif
.endm

/*
 * The rest of it: calls C code on the block's own stack, with the word and rdx. Without `plain`, the
 * word is the offset of a struct probe_site.
 */
.macro  call_c_code name, function, flags, all, target, plain
        mov rax, gs:[BLOCK_CONTROL]
        test dword ptr [rax + CONTROL_OWNER], CONTROL_OWNER_GONE
        jnz \name\()_done
        test dword ptr gs:[BLOCK_FLAGS], BLOCK_IS_QUIET | BLOCK_IS_SHARED | BLOCK_IS_SEAT
        jnz \name\()_without_block
.ifb \plain
        mov rax, [rsp + SLOT_RAX]
        store_register rax, 0
        store_register rdx, 1
        store_register rcx, 2
.endif
        store_register rbx, 3
        store_register rsi, 4
        store_register rdi, 5
        store_register rbp, 6
        .irp number, 8, 9, 10, 11, 12, 13, 14, 15
        store_register r\number, \number
        .endr
        lea rax, [rsp + 16 + 8 * \target + RED_ZONE]
        store_register rax, 7
        mov gs:[BLOCK_FRAME], rsp
\name\()_in_c_code:
        mov rsi, [rsp + 8]
.ifb \plain
        lea rax, [rip + header]
        add rsi, rax
.endif
        mov rdi, gs:[BLOCK_SELF]
        /* The return address goes on top, for a sample to tell which hook this is. */
        mov rax, [rsp]
        mov [rdi + C_CODE_RETURN_SLOT + 8], rax
        lea rsp, [rdi + C_CODE_RETURN_SLOT + 8]
        call \function
        load_register rsi, 4
        load_register rdi, 5
        .irp number, 8, 9, 10, 11
        load_register r\number, \number
        .endr
.ifb \plain
        test dword ptr gs:[BLOCK_HOOK_STATE], HOOK_RETURNS
        jz 2f
        mov rcx, gs:[BLOCK_FRAME]
        mov rax, gs:[BLOCK_RESULT]
        mov [rcx + SLOT_RAX], rax
        mov rax, [rsp]
        add rax, RETURN_DISTANCE
        mov [rcx], rax
2:
.endif
        mov rsp, gs:[BLOCK_FRAME]
\name\()_done:
        mov qword ptr gs:[BLOCK_HOOK_STATE], 0
        restore \flags, \all
        ret 8 + 8 * \target + RED_ZONE
\name\()_end:

.ifnb \plain
\name\()_plain:
        mov qword ptr gs:[BLOCK_HOOK_STATE], 0
        restore \flags, \all
        jmp \plain
.endif

\name\()_without_block:
        mov qword ptr gs:[BLOCK_HOOK_STATE], 0
\name\()_refused:
        if_let_go 1f
        claim_if_in_lobby \flags, \all
        /* Plain records take no turns, so whoever shares the block could write one into a fold. */
        mov qword ptr gs:[BLOCK_FOLD_FROM], -1
        mov eax, [rsp + 8]
.ifb \plain
        lea rcx, [rip + header]
        mov eax, [rcx + rax + SITE_WORD]
.endif
        and eax, RECORD_KIND_MASK
        lock inc qword ptr gs:[BLOCK_DROPPED + 8 * rax]
1:      restore \flags, \all
        ret 8 + 8 * \target + RED_ZONE
.endm

        begin_hook probe, 1, 0
        call_c_code probe, runtime_hook, 1, 0, 0

        /*
         * What every shortcut (arch/shortcut.h) starts and ends with, and where one goes that gives
         * up. A thread anywhere in a shortcut's own work could go on from `shortcut_saved`.
         */
        save shortcut, 0
1:      mov rdx, gs:[SCRIPT_CHANGE_COUNT]
        sub rdx, 1
        jb 2f
        lea rcx, [rdx + rdx]
        mov rax, gs:[SCRIPT_CHANGES + 8 * rcx + 8]
        mov rcx, gs:[SCRIPT_CHANGES + 8 * rcx]
        mov [rcx], rax
        mov gs:[SCRIPT_CHANGE_COUNT], rdx
        jmp 1b
2:      mov qword ptr gs:[BLOCK_HOOK_STATE], 0
shortcut_refused:
        restore 0
        jmp probe
shortcut_done:
        mov qword ptr gs:[BLOCK_HOOK_STATE], 0
        restore 0
        ret 8 + RED_ZONE
shortcut_end:

        begin_hook fold, 0, 0, record
        xor edx, edx
        call_c_code fold, fold_hook, 0, 0, 0, record

        begin_hook careful_fold, 1, 0, careful_record
        xor edx, edx
        call_c_code careful_fold, fold_hook, 1, 0, 0, careful_record

        begin_hook target_fold, 1, 0, target_record
        mov rdx, [rsp + 16]
        call_c_code target_fold, fold_hook, 1, 0, 1, target_record

/* Lists a change as effect_commit does. `word` is an address expression. */
.macro  list_change number, value, word:vararg
        mov gs:[BLOCK_CHANGES + 16 * \number + 8], \value
        lea rax, [\word]
        mov gs:[BLOCK_CHANGES + 16 * \number], rax
.endm

.macro  list_addition number, amount, word:vararg
        mov rax, [\word]
        add rax, \amount
        list_change \number, rax, \word
.endm

/* As fold_find, of an entry without a key in the fold at rsi: from its identity in rax to its offset in rcx. Changes rdx. */
.macro  find_entry type, size, if_missing
        mov edx, \type << FOLD_HASH_TURN
        xor rdx, rax
        imul rdx, [rip + hash_factor]
        shr rdx, 64 - INDEX_SLOT_BITS
8:      and rdx, gs:[INDEX_SLOT_MASK]
        mov rcx, gs:[INDEX_SLOTS + 8 * rdx]
        inc edx
        sub rcx, gs:[INDEX_TAG]
        cmp rcx, 1 << FOLD_OFFSET_BITS
        jae \if_missing
        cmp rax, [rsi + rcx]
        jne 8b
        cmp dword ptr [rsi + rcx + 8], \size
        jne 8b
        cmp dword ptr [rsi + rcx + 12], (\type << RECORD_POINT_SHIFT) + FOLD_ENTRY_KIND
        jne 8b
.endm

/* Into the slot of the flags, which these routines do not keep. */
.macro  read_clock
        rdtsc
        shl rdx, 32
        or rax, rdx
        mov [rsp + SLOT_FLAGS], rax
.endm

/* Commits to the fold's new top. */
.macro  set_top value, state:vararg
        list_change 0, \value, rsi + FOLD_TOP
        mov qword ptr gs:[BLOCK_HOOK_STATE], (1 << HOOK_CHANGES_SHIFT) + \state
        mov [rsi + FOLD_TOP], \value
.endm

/*
 * From a duration in ticks in rax, and the identity of its times but for the bucket, to the duration
 * in ns in r11 and the times in rcx, if those have seen a shorter and a longer one. Changes rdx.
 */
.macro  find_times if_not, identity:vararg
        mov rdx, gs:[BLOCK_CONTROL]
        mul qword ptr [rdx + CONTROL_TICK_NS]
        shl rdx, 32
        shr rax, 32
        or rax, rdx
        mov r11, rax
        /* duration_bucket */
        mov rcx, rax
        or rcx, 1 << DURATION_STEP_BITS
        bsr rcx, rcx
        sub ecx, DURATION_STEP_BITS
        shr rax, cl
        shl ecx, DURATION_STEP_BITS
        add eax, ecx
        or rax, \identity
        find_entry TIMES_TYPE, TIMES_SIZE, \if_not
        add rcx, rsi
        mov rax, r11
        not rax
        cmp rax, [rcx + TIMES_INVERTED_MIN_NS]
        ja \if_not
        cmp r11, [rcx + TIMES_MAX_NS]
        ja \if_not
.endm

/*
 * As settle in C, for times that have seen a shorter and a longer call. rsi is the fold and r10 its
 * top frame. Changes the other registers that SAVES_ALL covers.
 */
.macro  settle if_not
        test byte ptr [rsi + FOLD_TOP], FOLD_HAS_ENDED
        jz 7f
        mov edi, [rsi + r10 + FRAME_CHILD]
        mov rax, [rsi + FOLD_ENDED_TICKS]
        sub rax, [rsi + rdi + FRAME_START_TICKS]
        jb \if_not
        find_times \if_not, [rsi + rdi + FRAME_TIMES]
        mov rdx, [rsi + rdi + FRAME_INNER_NS]
        cmp rdx, r11
        ja \if_not
        list_change 0, r10, rsi + FOLD_TOP
        list_addition 1, r11, rsi + r10 + FRAME_INNER_NS
        list_addition 2, 1, rcx + TIMES_COUNT
        list_addition 3, r11, rcx + TIMES_TOTAL_NS
        list_addition 4, rdx, rcx + TIMES_INNER_NS
        mov qword ptr gs:[BLOCK_HOOK_STATE], (5 << HOOK_CHANGES_SHIFT) + HOOK_HAS_BEGUN
        mov [rsi + FOLD_TOP], r10
        add [rsi + r10 + FRAME_INNER_NS], r11
        inc qword ptr [rcx + TIMES_COUNT]
        add [rcx + TIMES_TOTAL_NS], r11
        add [rcx + TIMES_INNER_NS], rdx
        mov qword ptr gs:[BLOCK_HOOK_STATE], HOOK_HAS_BEGUN
7:
.endm

/* After begin_hook: leaves the fold in rsi, its top frame in r10, and the stack pointer in rax. */
.macro  find_top if_none
        cmp rax, gs:[BLOCK_FOLD_END]
        jae \if_none
        mov rsi, gs:[INDEX_FOLD]
        mov r10, [rsi + FOLD_TOP]
        and r10, ~FOLD_HAS_ENDED
        lea rax, [rsp + 16 + RED_ZONE]
.endm

/*
 * These two are short ways through runtime/fold_calls.c. They are safe even in a thread that has been
 * let go: they add no entries, and follow only the offsets of those that are there.
 *
 * Each reads the clock early and uses it last. The CPU meanwhile does whatever does not need it.
 */

        /* A call without values, whose frame and callee are there. */
        begin_hook fold_entry, 0, 1, record
        find_top 5f
        mov rdx, gs:[BLOCK_CONTROL]
        cmp dword ptr [rdx + CONTROL_FOLDS_BY_CALLER], 0
        jne 5f
        cmp r10d, FOLD_BASE
        jne 1f
        cmp rax, [rsi + FOLD_FIRST_SP]
        jne 5f
1:      cmp rax, [rsi + r10]
        ja 5f
        jb 2f
        test dword ptr [rsi + r10 + FRAME_TIMES], CALL_MAY_JUMP
        jz 5f
2:      read_clock
        settle 5f
        mov edi, [rsi + r10 + FRAME_CHILD]
        test edi, edi
        jz 5f
        mov r11d, [rsp + 8]
        mov eax, r11d
        shr eax, RECORD_POINT_SHIFT
        shl rax, 32
        find_entry CALLEE_TYPE, CALLEE_SIZE, 5f
        cmp ecx, [rsi + rcx + CALLEE_FUNCTION]
        jne 5f
        and r11d, OPEN_ENTRY_KIND
        imul r11d, r11d, CALL_MAY_JUMP / OPEN_ENTRY_KIND
        /* find_outer */
        mov rdx, [rsi + rcx + CALLEE_OUTERMOST]
        lea rax, [rdx - 1]
        cmp rax, r10
        jae 3f
        cmp ecx, [rsi + rdx + FRAME_TIMES + 4]
        je 4f
3:      mov [rsi + rcx + CALLEE_OUTERMOST], rdi
        or r11d, CALL_IS_OUTERMOST
4:      shl rcx, 32
        or rcx, r11
        mov [rsi + rdi + FRAME_TIMES], rcx
        lea rax, [rsp + 16 + RED_ZONE]
        mov [rsi + rdi], rax
        mov qword ptr [rsi + rdi + FRAME_INNER_NS], 0
        mov rax, [rsp + SLOT_FLAGS]
        mov [rsi + rdi + FRAME_START_TICKS], rax
        set_top rdi, HOOK_HAS_BEGUN + HOOK_IS_DONE
        jmp fold_entry_done
5:      xor edx, edx
        call_c_code fold_entry, fold_hook, 0, 1, 0, record

        /* The end of the top call, and of those that jumped to it. */
        begin_hook fold_exit, 0, 1, record
        xor edx, edx
        find_top 4f
        cmp rax, [rsi + r10]
        jne 4f
        read_clock
1:      settle 3f
        mov rax, [rsp + SLOT_FLAGS]
        mov [rsi + FOLD_ENDED_TICKS], rax
        mov rdx, [rsi + r10]
        mov r10d, [rsi + r10 + FRAME_PARENT]
        lea rcx, [r10 + FOLD_HAS_ENDED]
        cmp rdx, [rsi + r10]
        je 2f
        set_top rcx, HOOK_HAS_BEGUN + HOOK_IS_DONE
        jmp fold_exit_done
2:      set_top rcx, HOOK_HAS_BEGUN
        mov qword ptr gs:[BLOCK_HOOK_STATE], HOOK_HAS_BEGUN
        jmp 1b
3:      mov rdx, [rsp + SLOT_FLAGS]
4:      call_c_code fold_exit, fold_hook, 0, 1, 0, record

/*
 * These two are short ways through runtime/fold_spans.c, for a side with nothing to read. They add no
 * entries, and leave whatever is out of the ordinary to the routine for probes. So they run no C code
 * themselves, but take effect as that does.
 *
 * The start of either: leaves the clock in r11, the site in rdi, the fold in rsi and the definition's
 * struct fold_span in r10.
 */
.macro  begin_span_hook name
        .balign 64
        save \name, 0, 1
        test dword ptr gs:[BLOCK_FLAGS], BLOCK_IS_QUIET | BLOCK_IS_SHARED | BLOCK_IS_SEAT
        jnz \name\()_not_begun
        cmp dword ptr gs:[BLOCK_HOOK_STATE], 0
        jne \name\()_not_begun
        mov qword ptr gs:[BLOCK_HOOK_STATE], HOOK_HAS_BEGUN
        mov rax, gs:[BLOCK_HEAD]
        cmp rax, gs:[BLOCK_FOLD_FROM]
        jb \name\()_slowly
        cmp rax, gs:[BLOCK_FOLD_END]
        jae \name\()_slowly
        rdtsc
        shl rdx, 32
        lea r11, [rax + rdx]
        lea rdi, [rip + header]
        add rdi, [rsp + 8]
        mov rsi, gs:[INDEX_FOLD]
        mov eax, [rdi + SITE_SPAN]
        find_entry SPAN_TYPE, SPAN_SIZE, \name\()_slowly
        lea r10, [rsi + rcx]
.endm

.macro  end_span_hook name
\name\()_in_c_code:
\name\()_done:
        mov qword ptr gs:[BLOCK_HOOK_STATE], 0
        restore 0, 1
        ret 8 + RED_ZONE
\name\()_end:

\name\()_slowly:
        mov qword ptr gs:[BLOCK_HOOK_STATE], 0
\name\()_not_begun:
        restore 0, 1
        jmp probe
.endm

        begin_span_hook span_start
        cmp qword ptr [r10 + SPAN_TIMES], 0
        jne span_start_slowly
        mov eax, [rdi + SITE_WORD]
        shr eax, RECORD_POINT_SHIFT
        shl rax, 32
        mov ecx, [rdi + SITE_READING]
        or rax, rcx
        find_entry CALLEE_TYPE, CALLEE_SIZE, span_start_slowly
        mov [r10 + SPAN_START_TICKS], r11
        shl rcx, 32
        or rcx, CALL_IS_OUTERMOST | CALL_IS_OUTERMOST_PAIR
        mov [r10 + SPAN_TIMES], rcx /* one store needs no list of changes */
        end_span_hook span_start

        /* For times that have seen a shorter and a longer span. */
        begin_span_hook span_end
        mov rdi, [r10 + SPAN_TIMES]
        test rdi, rdi
        jz span_end_slowly
        mov [r10 + SPAN_END_TICKS], r11
        mov rax, r11
        sub rax, [r10 + SPAN_START_TICKS]
        jb span_end_slowly
        find_times span_end_slowly, rdi
        xor edx, edx
        list_change 0, rdx, r10 + SPAN_TIMES
        list_addition 1, 1, rcx + TIMES_COUNT
        list_addition 2, r11, rcx + TIMES_TOTAL_NS
        mov qword ptr gs:[BLOCK_HOOK_STATE], (3 << HOOK_CHANGES_SHIFT) + HOOK_HAS_BEGUN + HOOK_IS_DONE
        mov [r10 + SPAN_TIMES], rdx
        inc qword ptr [rcx + TIMES_COUNT]
        add [rcx + TIMES_TOTAL_NS], r11
        end_span_hook span_end
c_code:

        .section .note.GNU-stack, "", @progbits
