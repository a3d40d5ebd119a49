// Races preprocess against OpenCV on one thread: from NV12 to normalised f32 in NCHW.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>
#include <ops/backend/cpu/preprocess.hpp>
#include <vector>

namespace camera_race {
namespace {

namespace ops = opkiln;
using run = std::function<void()>;

struct course {
  cv::Size frame;
  cv::Size output;
  bool turns = false;
  ops::sampling sampling = ops::sampling::bilinear;
};

constexpr float mean = 120;
constexpr float deviation = 60;

// They take turns, so that all meet the same load and the same caches.
std::vector<double> median_milliseconds(const std::vector<run>& runs) {
  std::vector<std::vector<double>> times(runs.size());
  for (std::size_t i = 0; i < 41 * runs.size(); ++i) {
    runs[i % runs.size()]();
    const auto start = std::chrono::steady_clock::now();
    runs[i % runs.size()]();
    const std::chrono::duration<double, std::milli> taken =
        std::chrono::steady_clock::now() - start;
    times[i % runs.size()].push_back(taken.count());
  }
  std::vector<double> medians;
  for (auto& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[each.size() / 2]);
  }
  return medians;
}

// The colours must come before the size, since they are clamped. The turn may come before it or
// after.
struct with_opencv {
  course given;
  cv::Mat frame;
  bool turns_first;
  cv::Mat result = cv::Mat(3 * given.output.height, given.output.width, CV_32F);
  cv::Mat rgb{}, turned{}, resized{};
  std::vector<cv::Mat> planes{};

  void operator()() {
    cv::cvtColor(frame, rgb, cv::COLOR_YUV2RGB_NV12);
    const cv::Mat* picture = &rgb;
    const auto turn = [&] {
      cv::rotate(*picture, turned, cv::ROTATE_90_CLOCKWISE);
      picture = &turned;
    };
    if (given.turns && turns_first) turn();
    const bool turns_last = given.turns && !turns_first;
    const auto size = turns_last ? cv::Size(given.output.height, given.output.width) : given.output;
    if (picture->size() != size) {
      const int method = given.sampling == ops::sampling::area ? cv::INTER_AREA : cv::INTER_LINEAR;
      cv::resize(*picture, resized, size, 0, 0, method);
      picture = &resized;
    }
    if (turns_last) turn();
    cv::split(*picture, planes);
    for (int c = 0; c < 3; ++c) {
      cv::Mat plane = result.rowRange(c * given.output.height, (c + 1) * given.output.height);
      planes[c].convertTo(plane, CV_32F, 1 / deviation, -mean / deviation);
    }
  }
};

bool race(const course& given) {
  cv::Mat frame(given.frame.height * 3 / 2, given.frame.width, CV_8U);
  cv::randu(frame, 0, 256);
  ops::preprocess_problem problem{.frame = {given.frame.height, given.frame.width},
                                  .output = {given.output.height, given.output.width},
                                  .sampling = given.sampling,
                                  .mean = {mean, mean, mean},
                                  .deviation = {deviation, deviation, deviation}};
  if (given.turns) problem.rotation = ops::rotation::clockwise;
  const auto plan = ops::preprocess<ops::f32, ops::nchw, ops::cpu>::plan(problem);
  std::vector<std::byte> workspace(plan->workspace_bytes());
  with_opencv first{given, frame, true};
  with_opencv last{given, frame, false};
  cv::Mat result(first.result.size(), CV_32F);
  ops::status done;
  const auto ours = [&] {
    done = plan->run({.planes = {{frame.data}}}, {result.ptr<float>(), plan->output_shape()},
                     {workspace});
  };
  std::vector<run> runs{ours, std::ref(first)};
  if (given.turns) runs.emplace_back(std::ref(last));
  const std::vector<double> times = median_milliseconds(runs);
  const double peer = std::min(times[1], times.back());
  const double levels = cv::norm(result, first.result, cv::NORM_INF) * deviation;
  std::printf("| %dx%d to %dx%d%s%s | %.3f | %.3f | %.1f | %.2f |\n", given.frame.width,
              given.frame.height, given.output.width, given.output.height,
              given.turns ? ", turned" : "",
              given.sampling == ops::sampling::area ? ", by area" : "", times[0], peer,
              peer / times[0], levels);
  return done && levels <= 2;
}

}  // namespace
}  // namespace camera_race

int main() {
  cv::setNumThreads(1);
  const cv::Size full{1920, 1080};
  const camera_race::course courses[]{{full, {224, 224}},
                                      {full, {224, 224}, true},
                                      {full, {224, 224}, false, opkiln::sampling::area},
                                      {full, {640, 640}},
                                      {full, {960, 540}},
                                      {full, full},
                                      {{3840, 2160}, {320, 320}},
                                      {{1280, 720}, {416, 416}, true},
                                      {{640, 480}, {640, 480}},
                                      {{640, 480}, {480, 640}, true},
                                      {{320, 240}, {640, 640}},
                                      {{160, 120}, {96, 96}},
                                      {{32, 32}, {32, 32}}};
  std::puts("| From NV12 | opkiln, ms | OpenCV, ms | Speed-up | Largest difference, in levels |");
  std::puts("|---|---|---|---|---|");
  return std::ranges::count_if(courses, camera_race::race) == std::ssize(courses) ? 0 : 1;
}
