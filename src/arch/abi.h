/* The CPU's registers and calling convention, for reading values. */
#ifndef ARCH_ABI_H
#define ARCH_ABI_H

#include "fetch/location.h"
#include "object/dwarf/types.h"

/* DWARF numbers. */
extern const unsigned abi_stack_pointer;
extern const unsigned abi_program_counter;
extern const unsigned abi_result_register; /* of an integer or a pointer */

/* Nowhere, for a register that probes cannot read. */
struct location abi_register(struct pool *pool, uint64_t number);

struct named_register {
    unsigned number;
    unsigned bit_offset;
    unsigned size;
    bool is_vector;
};

/* As the assembler or the kernel spells it, without a %. */
bool abi_find_register(const char *name, struct named_register *out);
/* The names of an IR_REGISTER, and of the wide register of an IR_VECTOR. */
const char *abi_register_name(uint64_t number);
const char *abi_wide_register_name(uint64_t number);

/* The canonical frame address at a function's first instruction, and at its returns. */
const struct ir *abi_entry_frame_address(struct pool *pool);
const struct ir *abi_entry_return_address(struct pool *pool);
/* Integer argument `index`, from 0, at a function's first instruction. */
struct location abi_integer_argument(struct pool *pool, uint64_t index);
/* The same, at the instruction that calls the function. */
struct location abi_outgoing_argument(struct pool *pool, uint64_t index);
/* The same by Go's convention, as far as it uses registers. */
struct location abi_go_argument(struct pool *pool, uint64_t index);
struct location abi_go_real_argument(struct pool *pool, uint64_t index);
/* Where Go has the rest of them, at a function's first instruction and at its returns. */
const struct ir *abi_go_stack_arguments(struct pool *pool);

struct signature {
    const struct type *result;
    const struct type *const *parameters;
    size_t parameter_count;
    bool is_from_gcc;
    bool is_rust;    /* only the parts of its convention that have never changed are relied on */
    bool is_foreign; /* it has another convention, of which only scalar results are known */
};

/* How much of its caller's frame a function of another convention may store its parameters in. */
extern const unsigned abi_foreign_spill_size;

/* At the function's first instruction. */
struct location abi_parameter(struct pool *pool, const struct signature *signature, size_t index);
/* As the function returns. */
struct location abi_result(struct pool *pool, const struct signature *signature);

/* The register of a function's first or second result of one kind, where it has several. */
struct location abi_scalar_result(struct pool *pool, bool is_real, unsigned index);
/* A result behind the pointer that the caller passed, which optimised Rust does not hand back. */
struct location abi_result_in_memory(struct pool *pool);
/* False if nothing in a function's code can give a value to its second integer result. */
bool abi_code_may_set_second_result(struct cursor code);

/* Whether a function's code shows that its result is not where the usual convention has it. */
bool abi_code_is_foreign(const struct signature *signature, struct cursor code);
/* Its two kinds of evidence. */
bool abi_code_takes_fourth_argument(struct cursor code);
bool abi_code_returns_reals_as_integer(struct cursor code);

/* Whether this machine lets a program read its thread pointer without a system call. */
bool abi_has_thread_pointer_instruction(void);
/* Where an object's thread-local block is in the running thread. */
const struct ir *abi_thread_block(struct pool *pool, struct object *object);

/* From the code of `__errno_location`: how far errno is from the thread pointer, if that is fixed.
 */
bool abi_errno_distance(struct cursor code, uint64_t *out);

/* The value of an assembler operand in a USDT note, of `size` bytes. */
struct location abi_marker_operand(struct pool *pool, struct object *object, const char *text);

#endif
