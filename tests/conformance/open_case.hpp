// A conformance case with its tensors in memory, and the ways to run one.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include <ops/status.hpp>

#include "conformance/case_tensor.hpp"
#include "support/subject.hpp"

namespace conformance {

struct open_case {
  std::string op;
  json params;
  std::map<std::string, case_tensor> inputs;
  case_tensor output;
  std::unique_ptr<testing::stage> stage;  // All the tensors are placed on it.

  [[nodiscard]] const case_tensor& input(const std::string& name) const {
    const auto found = inputs.find(name);
    if (found == inputs.end()) throw std::runtime_error("the input " + name + " is missing");
    return found->second;
  }
  // The value that `choices` gives a parameter's text.
  template <class Value>
  Value choice(const char* name, const char* otherwise,
               const std::map<std::string, Value>& choices) const {
    const std::string text = params.value(name, otherwise);
    const auto found = choices.find(text);
    if (found == choices.end())
      throw std::runtime_error(std::string("the ") + name + ' ' + text + " is unknown");
    return found->second;
  }
};

// These give the library's verdict, and throw if the case itself makes no sense.
ops::status run_convolution(const open_case& given, const testing::subject& on);
ops::status run_rotate(const open_case& given, const testing::subject& on);
ops::status run_relayout(const open_case& given, const testing::subject& on);

// How many leading axes number the rows of a relayout's source or result. 0 unless it is an image.
index_t image_row_axes(const json& params, bool of_source);

}  // namespace conformance
