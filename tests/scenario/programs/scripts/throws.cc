// Throws two types, and prints how many of each it has caught.
#include <stdexcept>
#include <vector>

#include "check.h"

struct parse_error {
};

TRACED void parse()
{
    throw parse_error();
}

TRACED int element(const std::vector<int> &numbers)
{
    return numbers.at(3);
}

int main()
{
    int parse_errors = 0, range_errors = 0;
    for (int i = 0; i < 10; i++) {
        try {
            try {
                i % 3 ? parse() : (void)element({});
            } catch (...) {
                throw;
            }
        } catch (const parse_error &) {
            parse_errors++;
        } catch (const std::out_of_range &) {
            range_errors++;
        }
    }
    printf("%d %d\n", parse_errors, range_errors);
}
