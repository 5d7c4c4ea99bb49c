// Catches what the C++ library throws, in the frame that called it.
#include <string>
#include <unistd.h>

int main()
{
    int caught = 0;
    for (int i = 0; i < 5; i++) {
        try {
            std::string text("ab");
            text.erase(text.size() + 1 + static_cast<unsigned>(getppid() < 0));
        } catch (const std::exception &) {
            caught++;
        }
    }
    return caught != 5;
}
