/* The quantised rule as its formulas read: the yardstick for the compiled loops. */

static int cell(double x, double low, double width, int levels)
{
    int k = (int)((x - low) / width);
    return k < levels ? k : levels - 1;
}

void learn(const double *x, const double *y, long n, double low, double high, int levels,
           int memory, double rate, double *table)
{
    double width = (high - low) / levels;
    for (long i = memory - 1; i < n; i++) {
        double sum = 0.0;
        for (int j = 0; j < memory; j++)
            sum += table[cell(x[i - j], low, width, levels) * memory + j];
        double step = rate * (y[i] - sum) / memory;
        for (int j = 0; j < memory; j++)
            table[cell(x[i - j], low, width, levels) * memory + j] += step;
    }
}

void predict(const double *x, double *y, long n, double low, double high, int levels,
             int memory, const double *table)
{
    double width = (high - low) / levels;
    for (long i = memory - 1; i < n; i++) {
        double sum = 0.0;
        for (int j = 0; j < memory; j++)
            sum += table[cell(x[i - j], low, width, levels) * memory + j];
        y[i] = sum;
    }
}
