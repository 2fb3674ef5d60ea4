// A loop of your own. It halves the learning rate after each epoch that brings no lower validation
// loss, and keeps the best model.
//
//   own_loop --model M --train train.csv --valid valid.csv --epochs 8 --out model
#include <octavo.h>

#include <cmath>

int main(int argc, char** argv) try {
  const octavo::TrainOptions options = octavo::parse_train_flags(argc, argv);
  octavo::Training training(options, octavo::narrator());

  double rate = training.learning_rate(), best = INFINITY;
  for (int64_t step = 1; step <= training.steps(); ++step) {
    const octavo::Training::Result result = training.step(rate);  // This does not wait.
    if (step % training.steps_per_epoch() != 0 && step != training.steps()) continue;

    const double loss = training.evaluate().at("loss");
    fmt::print("step {}: rate {:g}, training loss {}, validation loss {}\n", step, rate,
               result.loss(), loss);
    if (loss < best) {
      best = loss;
      training.save(options.out);
    } else {
      rate /= 2;
    }
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
