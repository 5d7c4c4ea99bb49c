/* The parts of Go's `struct language`, for the files of this folder. */
#ifndef LANGUAGES_GO_GO_H
#define LANGUAGES_GO_GO_H

#include "languages/language.h"

struct file_address go_find_goroutines(struct object *object);
bool go_list_stacks(struct process_reader reader, struct live_address list, size_t most,
                    task_stack_list *out);
const char *go_list_goroutines(const struct task_request *request);

void go_describe_frames(struct object *object, struct file_address start, size_t size,
                        inferred_rule_visitor *visit, void *data);

#endif
