/* Prints the answer to a query. Some systems link their sqlite3 command without the library. */
#include "check.h"

int sqlite3_open(const char *path, void **database);
int sqlite3_exec(void *database, const char *query, int (*visit)(void *, int, char **, char **),
                 void *data, char **error);

static int print_row(void *data, int count, char **values, char **names)
{
    for (int i = 0; i < count; i++)
        printf("%s=%s\n", names[i], values[i]);
    return data != NULL;
}

int main(int count, char **words)
{
    void *database;
    CHECK(count == 2 && sqlite3_open(":memory:", &database) == 0);
    return sqlite3_exec(database, words[1], print_row, NULL, NULL);
}
