"""The survey's setting (section 3.3.3), which its two networks share."""

from typing import Any, ClassVar, Self

from sklearn.base import is_classifier

from hetmix.nn._supervised import SupervisedNetwork

SETTING = {
    "hidden_layer_sizes": (1024, 512, 256),
    "numeric": "fourier",
    "n_frequencies": 200,
    "dropout": 0.1,
    "learning_rate": 0.001,
    "weight_decay": 1e-6,
    "batch_size": 512,  # the survey gives none
    "n_iter_no_change": 20,
}


class SurveyNetwork(SupervisedNetwork):
    """A supervised network that can be built with the hyperparameters of Yan's survey."""

    _setting: ClassVar[dict[str, Any]] = SETTING

    @classmethod
    def survey(cls, **params: Any) -> Self:
        """An estimator with the setting of Yan's survey, but for any `params` given.

        It is one plain network of 1024, 512 and 256 units on 200 Fourier frequencies a number,
        with dropout 0.1, learning rate 0.001, weight decay 1e-6, a patience of 20 epochs and
        balanced class weights. HetMLP's inputs are weighted by their inverse probability.

        Parameters
        ----------
        **params
            Parameters of the constructor, which override the survey's.
        """
        model = cls().set_params(**cls._setting)
        if is_classifier(model):
            model.set_params(class_weight="balanced")
        return model.set_params(**params)
