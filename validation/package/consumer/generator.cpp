// generator FOLDER NAME TARGET FACTOR
#include <ckw/ckw.h>
#include <ckw/offline.h>

int main(int, char** arguments) {
  ckw::KernelWriter w("scale", ckw::Target::named(arguments[3]));
  const ckw::Tensor x = w.input("x", {ckw::f32, {"n"}}), y = w.output("y", {ckw::f32, {"n"}});
  const ckw::Span i = w.grid(y.dim(0));
  w.store(y, {i}, w.load(x, {i}) * std::stoi(arguments[4]));
  ckw::offline::generate(arguments[1], {w.finish()}, {.name = arguments[2]});
}
