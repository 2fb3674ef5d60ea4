#include "predict/loaded_model.h"

#include <future>

#include "support.h"
#include "train/train.h"

namespace octavo::test {
namespace {

TEST(ALoadedModel, ServesSeveralThreadsAndOutlastsAStop) {
  const TemporaryFolder folder;
  TrainOptions training = counting_job(folder);
  training.max_steps = 1;
  train(training, Events());
  InferenceOptions options;
  options.models = {training.out / "model"};
  options.micro_batch_tokens = 32;
  const LoadedModel model(options);

  const Json texts = {"a", "a a a", "b a b", ""};
  std::vector<Json> alone;
  for (const Json& text : texts) alone.push_back(model.predict(Json::array({text})));
  ASSERT_NE(alone[0], alone[1]);

  Events stopping;
  stopping.observe([&](const Event& event) {
    if (event.is<event::Predicting>()) stopping.request_stop();
  });
  EXPECT_THROW(model.predict(std::vector<std::string>(100, "a a"), stopping), Interrupted);
  EXPECT_THAT([&] { model.predict("a"); }, fails_with("not an array"));

  std::vector<std::future<Json>> calls;
  for (size_t i = 0; i < 10 * texts.size(); ++i) {
    calls.push_back(std::async(std::launch::async, [&, i] {
      return model.predict(Json::array({texts[i % texts.size()]}));
    }));
  }
  for (size_t i = 0; i < calls.size(); ++i) EXPECT_EQ(calls[i].get(), alone[i % texts.size()]);
}

}  // namespace
}  // namespace octavo::test
