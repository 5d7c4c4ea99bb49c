/* Included by the runtime too, so it needs nothing. */
#ifndef BASE_PAGE_H
#define BASE_PAGE_H

/* The unit in which a target's memory is mapped and protected. */
#define PAGE_BITS 12
#define PAGE (1UL << PAGE_BITS)

#endif
