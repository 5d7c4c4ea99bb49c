volatile int total;

int main(void)
{
    for (int outer = 0; outer < 20; outer++)
        for (int inner = 0; inner < 3; inner++)
            total++; /* inner */
    return total != 60;
}
