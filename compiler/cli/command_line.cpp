#include "compiler/cli/command_line.h"

#include <charconv>
#include <csignal>
#include <cstdio>
#include <functional>

#include "compiler/backends.h"
#include "compiler/cli/console.h"
#include "compiler/cli/flag_spelling.h"
#include "compiler/cli/options.h"
#include "support/messages/suggestions.h"
#include "support/text.h"

namespace q8c::cli {
namespace {

constexpr int kBadInput = 1;
constexpr int kBadUsage = 2;

/// "NAME=2x128", with commas allowed for the x.
std::pair<std::string, Ints> parseShape(const std::string& flag, const std::string& text) {
  const size_t equals = text.rfind('=');
  std::pair<std::string, Ints> shape;
  if (equals != std::string::npos) shape.first = text.substr(0, equals);
  const char* end = text.data() + text.size();
  for (const char* next = text.data() + (equals + 1);; ++next) {
    const auto [stop, failure] = std::from_chars(next, end, shape.second.emplace_back());
    if (failure != std::errc() || (stop != end && *stop != 'x' && *stop != ',') ||
        shape.first.empty()) {
      throw CLI::ValidationError(flag, "'" + text + "' is not of the form input_ids=1x128");
    }
    if (stop == end) return shape;
    next = stop;
  }
}

void addMethod(CLI::App& command, std::string& method) {
  command.add_option("--method", method, "The one method to take, if there are several");
}

void addShapes(CLI::App& command, const std::string& flag,
               std::vector<std::pair<std::string, Ints>>& shapes, const std::string& help) {
  const auto add = [flag, &shapes](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) shapes.push_back(parseShape(flag, text));
  };
  command.add_option_function<std::vector<std::string>>(flag, add, help + "; may be repeated")
      ->allow_extra_args(false);
}

void addImport(CLI::App& command, std::vector<std::string>& outputs,
               std::vector<std::pair<std::string, Ints>>& shapes, std::string& method) {
  addMethod(command, method);
  command
      .add_option("--outputs", outputs,
                  "Cut the model at these nodes or modules, separated by commas")
      ->delimiter(',')
      ->allow_extra_args(false);
  addShapes(command, "--shape", shapes, "Fix an input's dynamic sizes, as in input_ids=1x128");
}

void addModel(CLI::App& command, const std::string& name, const std::string& help,
              ModelArguments& model) {
  command.add_option(name, model.path, help)->required();
  addImport(command, model.import.outputs, model.import.shapes, model.import.method);
}

void addModel(CLI::App& command, const std::string& name, const std::string& help,
              CompileArguments& arguments) {
  command.add_option(name, arguments.model, help)->required();
  addImport(command, arguments.options.outputs, arguments.options.shape, arguments.options.method);
  addShapes(command, "--max-shape", arguments.options.maxShape,
            "The largest input that a .pte has memory for, as in input_ids=1x512");
  addCalibration(command, arguments);
}

void addProgram(CLI::App& command, ExecutionArguments& execution) {
  addModel(command, "program", "A .q8p program, or a model to run in float", execution.program);
}

void addKernels(CLI::App& command, ExecutionArguments& execution) {
  addThreads(command, execution.threads);
  addChoice(command, "--isa", execution.kernels.isa, "Instruction set");
  command.add_option("--device", execution.kernels.device,
                     "For a Vulkan program: a device's number, part of its name, or cpu");
  command.add_flag("!--no-winograd", execution.kernels.winograd,
                   "Use less memory for 3x3 convolutions, and more time");
  command.add_option_function<std::string>(
      "--tuning-cache", [&execution](const std::string& path) { execution.tuningCache = path; },
      "What `q8c tune` writes, or '' for none (default ~/.cache/q8c/tuning.txt)");
}

/// Gives the option for the input data.
CLI::Option* addExecution(CLI::App& command, ExecutionArguments& execution) {
  CLI::Option* input =
      command.add_option("--input", execution.input.path, fmt::format("Inputs: {}", kDataHelp));
  DataLimits& limits = execution.input.limits;
  addDataOptions(command, limits.batch, limits.maxSamples, false, limits.images);
  addKernels(command, execution);
  command.add_flag_callback(
      "--allow-clipping", [&execution] { execution.clipping = Clipping::Allowed; },
      "Go on when an input lies far outside its calibrated range");
  return input;
}

std::string isNamed(const std::string& path) { return path.empty() ? "the name is empty" : ""; }

void describe(CLI::App& command, CompileArguments& arguments) {
  command.description("Quantize a model to int8 and write a program");
  command
      .add_option("-o,--output", arguments.options.output,
                  "The .q8p, .pte or .onnx program to write")
      ->required()
      ->check(isNamed);
  addModel(command, "model", "A .pt2 export or a JSON graph", arguments);
  addAccuracyTarget(command, arguments.options);
  command.add_option("--report", arguments.options.report,
                     "Also write what became of each node, as .json or as an .html page");
  command
      .add_option("--require-int8", arguments.options.requireInt8,
                  "Fail if any of these ops stays in float, as in linear,conv2d or all")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.get_option("--backend")
      ->description(fmt::format("What runs the program: {} (default: by the output's suffix)",
                                joinWithCommas(backendNames({}))));
  command.footer(
      "Examples:\n  q8c compile resnet18.pt2 --calib samples.npz -o resnet18.q8p\n"
      "  q8c compile resnet18.pt2 --calib samples.npz -o resnet18.pte --report report.html\n"
      "  q8c compile bert.pt2 --calib sentences/ --min-sqnr 30 -o bert.onnx");
}

void describe(CLI::App& command, RunArguments& arguments) {
  command.description("Run a program, or a model as it is");
  addProgram(command, arguments.execution);
  addExecution(command, arguments.execution)->required();
  command.add_option("-o,--output", arguments.output, "The .npz to write; for a folder, a folder")
      ->required()
      ->check(isNamed);
  command.footer("Example:\n  q8c run resnet18.q8p --input images.npz -o logits.npz");
}

void describe(CLI::App& command, EvalArguments& arguments) {
  command.description("Measure a program's error and accuracy, and find the layers to blame");
  command
      .add_option("program", arguments.execution.program.path,
                  "A .q8p program, or with --backend a model")
      ->required();
  addModel(command, "--reference", "The model that it was compiled from", arguments.reference);
  command.get_option("--reference")->required(false);
  CLI::Option* backend = command
                             .add_option("--backend", arguments.backend,
                                         "Compile the model for this back end, and simulate that")
                             ->check(oneOf(backendNames({})));
  addMethodData(command, "--calib", arguments.calibration, "With --backend: typical inputs")
      ->needs(backend);
  command.add_option("--recipe", arguments.recipe, "With --backend: a JSON recipe")->needs(backend);
  command.parse_complete_callback([&arguments] {
    if (arguments.reference.path.empty() && arguments.backend.empty())
      throw CLI::RequiredError("--reference");
  });
  addExecution(command, arguments.execution)->required();
  command.add_option("--labels", arguments.labels,
                     "An .npy, or a CSV of name,index (default: the images' subfolders)");
  command
      .add_option(
          "--layer-calls", arguments.layerCalls,
          fmt::format("Measure the layers on this many calls (default {})", arguments.layerCalls))
      ->check(CLI::Range(int64_t{0}, kMaxElements).description(""));
  command.add_flag("--json", arguments.json, "Print JSON, with every layer");
  command.footer(
      "Examples:\n  q8c eval resnet18.q8p --reference resnet18.pt2 --input images/\n"
      "  q8c eval resnet18.pt2 --backend onnx --calib samples.npz --input held_out.npz");
}

void describe(CLI::App& command, BenchArguments& arguments) {
  command.description("Time a program, on seeded data unless given some");
  addProgram(command, arguments.execution);
  addExecution(command, arguments.execution);
  command.add_option("--seconds", arguments.seconds, "How long to measure (default 1)")
      ->check(CLI::Range(0.0, 3600.0).description(""));
  command.add_flag("--profile", arguments.profile, "Time each node too");
  command.add_flag("--json", arguments.json, "Print JSON");
  command.footer("Example:\n  q8c bench resnet18.q8p --threads 1 --profile");
}

void describe(CLI::App& command, TuneArguments& arguments) {
  command.description("Find the fastest way to run each product on this CPU, for later runs");
  command.add_option("program", arguments.execution.program.path, "A .q8p program")->required();
  addMethod(command, arguments.execution.program.import.method);
  addExecution(command, arguments.execution);
  command.footer("Example:\n  q8c tune resnet18.q8p --threads 2");
}

void describe(CLI::App& command, ExplainArguments& arguments) {
  command.description("Show what runs in int8, and why the rest does not");
  addModel(command, "program", "A .q8p program, or a model", arguments);
  addAccuracyTarget(command, arguments.options);
  command.add_flag("--json", arguments.json, "Print the whole report as JSON");
  command.parse_complete_callback([&command, &arguments] {
    constexpr std::string_view kFlagsOfProgram[] = {"--json", "--method", "--threads",
                                                    "--load-plugin"};
    for (const CLI::Option* option : command.parse_order()) {
      const std::string flag = option->get_name();
      if (!option->get_positional() && std::ranges::count(kFlagsOfProgram, flag) == 0)
        arguments.flagOfModel = flag;
    }
  });
  command.footer("Example:\n  q8c explain resnet18.q8p");
}

void describe(CLI::App& command, OptArguments& arguments) {
  command.description("Run passes on a graph, and print it or write it as JSON or Graphviz");
  addModel(command, "graph", "A .pt2 export or a JSON graph", arguments);
  command.get_option("graph")->required(false);
  command.add_option("-o,--output", arguments.output, "The .json graph or .dot drawing to write");
  const std::string group = "Passes";
  command.add_option("--passes", arguments.passes, "Passes to run, separated by commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(oneOf([&arguments] { return optPassNames(arguments.ofPlugins); }))
      ->group(group);
  command.add_flag("--list-passes", arguments.listsPasses, "List the passes, the plugins' too")
      ->group(group);
  command.add_flag("--print-after-all", arguments.printsAfterAll, "Print the graph after each")
      ->group(group);
  command.add_flag("--time-passes", arguments.timesPasses, "Time each")->group(group);
  command
      .add_flag("--verify-numerics", arguments.verifiesNumerics,
                "Check that each keeps the outputs, on --calib or on seeded input")
      ->group(group);
  command.parse_complete_callback([&arguments] {
    if (arguments.model.empty() && !arguments.listsPasses) throw CLI::RequiredError("graph");
  });
  command.footer(
      "Examples:\n  q8c opt model.pt2 --passes float,quantize,fuse-q8 --calib samples.npz\n"
      "  q8c opt model.pt2 --load-plugin ./libmine.so --passes my-pass --verify-numerics\n"
      "  q8c opt model.pt2 --passes float -o model.dot");
}

template <class Arguments>
void addCommand(CLI::App& app, const std::string& name, Status (*run)(const Arguments&),
                Status& status) {
  CLI::App& command = *app.add_subcommand(name);
  const auto arguments = std::make_shared<Arguments>();
  describe(command, *arguments);
  command.preparse_callback([&command](size_t /*words*/) { spellOptionsAsFlagsOf(command); });
  command.final_callback([run, arguments, &status] { status = run(*arguments); });
}

std::vector<std::string> commandNames(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* each : app.get_subcommands([](const CLI::App* /*any*/) { return true; }))
    names.push_back(each->get_name());
  return names;
}

std::string describeUnknownCommand(const CLI::App& app, const std::string& word) {
  std::vector<std::string> known = commandNames(app);
  known.emplace_back("help");
  return fmt::format("there is no command '{}'{}", word, suggestNames(word, known));
}

/// `help COMMAND` is `COMMAND --help`.
std::vector<std::string> withHelpAsFlag(const CLI::App& app, std::vector<std::string> words) {
  if (words.empty() || words[0] != "help") return words;
  if (words.size() == 1 || words[1] == "help" || words[1].starts_with('-')) return {"--help"};
  if (std::ranges::count(commandNames(app), words[1]) == 0)
    throw CLI::ValidationError(describeUnknownCommand(app, words[1]));
  return {words[1], "--help"};
}

/// Empty unless a word is no command or flag. That explains more than the errors that follow from
/// it.
std::string describeUnknownWord(const CLI::App& app) {
  const std::vector<CLI::App*> given = app.get_subcommands();
  const CLI::App& command = given.empty() ? app : *given[0];
  for (const std::string& word : command.remaining()) {
    if (word.starts_with('-')) {
      std::vector<std::string> known;
      for (const CLI::Option* option : command.get_options()) {
        for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
      }
      const std::string flag = word.substr(0, word.find('='));
      return fmt::format("there is no flag {}{}", flag, suggestNames(flag, known));
    }
    if (given.empty()) return describeUnknownCommand(app, word);
  }
  return "";
}

int reportBadUsage(const CLI::App& app, const CLI::ParseError& failure) {
  if (failure.get_exit_code() == 0) return app.exit(failure);
  const std::string unknown = describeUnknownWord(app);
  printError(unknown.empty() ? failure.what() : unknown);
  const std::vector<CLI::App*> given = app.get_subcommands();
  printNote(fmt::format("See `q8c {}--help`.\n", given.empty() ? "" : given[0]->get_name() + " "));
  return kBadUsage;
}

int parseAndRun(int argc, char** argv) {
  CLI::App app("q8c compiles models exported from PyTorch to fast int8 programs.", "q8c");
  app.set_version_flag("--version", fmt::format("q8c {} ({})", Q8C_VERSION, nameOf(bestIsa())));
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n  q8c compile resnet18.pt2 --calib samples.npz -o resnet18.q8p\n"
      "  q8c run resnet18.q8p --input images.npz -o logits.npz\n  q8c help compile");
  Status status;
  addCommand(app, "compile", compileCommand, status);
  addCommand(app, "run", runCommand, status);
  addCommand(app, "eval", evalCommand, status);
  addCommand(app, "bench", benchCommand, status);
  addCommand(app, "tune", tuneCommand, status);
  addCommand(app, "explain", explainCommand, status);
  addCommand(app, "opt", optCommand, status);
  try {
    // CLI11 takes the words from the back.
    std::vector<std::string> words = withHelpAsFlag(app, {argv + 1, argv + argc});
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ParseError& failure) {
    return reportBadUsage(app, failure);
  } catch (const std::bad_alloc&) {
    status = makeError("out of memory; try a smaller --batch");
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadUsage;
  }
  if (status.ok() && std::fflush(stdout) != 0) status = makeError("cannot write to stdout");
  if (status.ok()) return 0;
  printError(withFlagsForRuntime(status.error().message));
  return kBadInput;
}

}  // namespace

int runCommandLine(int argc, char** argv) {
  // A limit on the size of files is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return parseAndRun(argc, argv);
  } catch (const std::exception& failure) {
    printError(failure.what());
  } catch (...) {
    printError("a plugin threw an exception");
  }
  return kBadInput;
}

}  // namespace q8c::cli
