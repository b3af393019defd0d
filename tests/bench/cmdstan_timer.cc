// A second main for CmdStan's models: TIMER DATA.json RADIUS prints the seconds of one gradient,
// taken as Stan's integrator takes it, and with no sampler around it. Only cmdstan.py builds this.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <random>
#include <stan/io/json/json_data.hpp>
#include <stan/model/gradient.hpp>
#include <stan/model/model_base.hpp>
#include <vector>

stan::model::model_base &new_model(stan::io::var_context &data, unsigned int seed,
                                   std::ostream *messages);

namespace
{
constexpr size_t n_points = 4, n_runs = 5;
constexpr int most_tries = 400;
constexpr double least_run_s = 0.01;

// Starting points as a sampler draws them.
std::vector<Eigen::VectorXd> find_points(const stan::model::model_base &model, double radius)
{
    std::mt19937 random(1);
    std::uniform_real_distribution<double> uniform(-radius, radius);
    std::vector<Eigen::VectorXd> points;
    for (int i = 0; i < most_tries && points.size() < n_points; i++) {
        Eigen::VectorXd point(model.num_params_r()), gradient;
        std::generate(point.begin(), point.end(), [&] { return uniform(random); });
        double lp = 0;
        try {
            stan::model::gradient(model, point, lp, gradient);
        } catch (const std::domain_error &) {
            continue;
        }
        if (std::isfinite(lp) && gradient.allFinite())
            points.push_back(point);
    }
    return points;
}

double time_run(const stan::model::model_base &model, const std::vector<Eigen::VectorXd> &points,
                long n_passes)
{
    Eigen::VectorXd gradient;
    double lp = 0;
    const auto start = std::chrono::steady_clock::now();
    for (long pass = 0; pass < n_passes; pass++)
        for (const auto &point : points)
            stan::model::gradient(model, point, lp, gradient);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}
} // namespace

int main(int, char **argv)
{
    std::ifstream file(argv[1]);
    stan::json::json_data data(file);
    const stan::model::model_base &model = new_model(data, 1, nullptr);
    const auto points = find_points(model, std::stod(argv[2]));
    if (points.empty()) {
        std::cerr << "no starting point has a finite gradient\n";
        return 1;
    }
    long n_passes = 1;
    std::vector<double> times;
    while (times.size() < n_runs) {
        const double seconds = time_run(model, points, n_passes);
        if (times.empty() && seconds < least_run_s)
            n_passes *= 2;
        else
            times.push_back(seconds);
    }
    std::sort(times.begin(), times.end());
    std::cout << times[n_runs / 2] / static_cast<double>(n_passes * points.size()) << "\n";
}
