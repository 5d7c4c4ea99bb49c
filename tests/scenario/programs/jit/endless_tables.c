/* Exports HotSpot's variables, but its tables have no end, and their pointers lead to each other.
 */
#include <stdint.h>

#define WORDS 65536

static void *maze[WORDS];

void *gHotSpotVMStructs = maze, *gHotSpotVMTypes = maze;
uint64_t gHotSpotVMStructEntryArrayStride = 8, gHotSpotVMTypeEntryArrayStride = 8;
uint64_t gHotSpotVMStructEntryTypeNameOffset, gHotSpotVMStructEntryFieldNameOffset;
uint64_t gHotSpotVMStructEntryTypeStringOffset, gHotSpotVMStructEntryOffsetOffset;
uint64_t gHotSpotVMStructEntryAddressOffset, gHotSpotVMTypeEntryTypeNameOffset;
uint64_t gHotSpotVMTypeEntrySizeOffset;

__attribute__((constructor)) static void fill(void)
{
    for (int i = 0; i < WORDS; i++)
        maze[i] = i % 2 ? (void *)&maze[i - 1] : "CodeBlob";
}
