/* probe NAME: reads triples of doubles, a multiple of eight of them, and for each writes the
 * function's value at every width. All binary. */
#include "cpu.h"
#include "lanes.h"
#include "tests/support/check.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (!cpu_is_capable())
        return CHECK_SKIPPED;
    double rows[MAX_LANES][3];
    while (fread(rows, sizeof rows, 1, stdin) == 1) {
        for (int row = 0; row < MAX_LANES; row++) {
            for (const lanes_operation *op = lanes_operations; op->name; op++) {
                if (strcmp(op->name, argv[1]) != 0)
                    continue;
                lanes v = {0};
                int lane = row % op->width;
                for (int k = 0; k < op->width; k++) {
                    v.a[k] = rows[row - lane + k][0];
                    v.b[k] = rows[row - lane + k][1];
                    v.c[k] = rows[row - lane + k][2];
                }
                op->apply(&v);
                CHECK(fwrite(&v.real[lane], sizeof(double), 1, stdout) == 1);
            }
        }
    }
    return 0;
}
