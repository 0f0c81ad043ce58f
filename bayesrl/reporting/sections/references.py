"""The works that a methods paragraph can cite, under the form in which it cites them."""

REFERENCES = {
    "Abril-Pla et al., 2023": "Abril-Pla, O., et al. (2023). PyMC: A modern, and comprehensive "
    "probabilistic programming framework in Python. PeerJ Computer Science, 9, e1516.",
    "Brown & Heathcote, 2008": "Brown, S. D., & Heathcote, A. (2008). The simplest complete model "
    "of choice response time: Linear ballistic accumulation. Cognitive Psychology, 57(3), 153–178.",
    "Busemeyer & Wang, 2000": "Busemeyer, J. R., & Wang, Y.-M. (2000). Model comparisons and model "
    "selections based on generalization criterion methodology. Journal of Mathematical "
    "Psychology, 44(1), 171–189.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: "
    "Adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research, 15, 1593–1623.",
    "Kallioinen et al., 2024": "Kallioinen, N., Paananen, T., Bürkner, P.-C., & Vehtari, A. "
    "(2024). Detecting and diagnosing prior and likelihood sensitivity with power-scaling. "
    "Statistics and Computing, 34, 57.",
    "Meng & Wong, 1996": "Meng, X.-L., & Wong, W. H. (1996). Simulating ratios of normalizing "
    "constants via a simple identity: A theoretical exploration. Statistica Sinica, 6(4), 831–860.",
    "Neal, 2011": "Neal, R. M. (2011). MCMC using ensembles of states for problems with fast and "
    "slow variables such as Gaussian process regression. arXiv:1101.0387.",
    "Palminteri et al., 2017": "Palminteri, S., Wyart, V., & Koechlin, E. (2017). The importance "
    "of falsification in computational cognitive modeling. Trends in Cognitive Sciences, 21(6), "
    "425–433.",
    "Papaspiliopoulos et al., 2007": "Papaspiliopoulos, O., Roberts, G. O., & Sköld, M. (2007). A "
    "general framework for the parametrization of hierarchical models. Statistical Science, "
    "22(1), 59–73.",
    "Ratcliff, 1978": "Ratcliff, R. (1978). A theory of memory retrieval. Psychological Review, "
    "85(2), 59–108.",
    "Rigoux et al., 2014": "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). "
    "Bayesian model selection for group studies – revisited. NeuroImage, 84, 971–985.",
    "Rouder et al., 2009": "Rouder, J. N., Speckman, P. L., Sun, D., Morey, R. D., & Iverson, G. "
    "(2009). Bayesian t tests for accepting and rejecting the null hypothesis. Psychonomic "
    "Bulletin & Review, 16(2), 225–237.",
    "Schwarz, 1978": "Schwarz, G. (1978). Estimating the dimension of a model. The Annals of "
    "Statistics, 6(2), 461–464.",
    "Stephan et al., 2009": "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, "
    "K. J. (2009). Bayesian model selection for group studies. NeuroImage, 46(4), 1004–1017.",
    "Vehtari et al., 2017": "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing, 27(5), "
    "1413–1432.",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: An improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis, 16(2), 667–718.",
    "Wagenmakers, 2007": "Wagenmakers, E.-J. (2007). A practical solution to the pervasive "
    "problems of p values. Psychonomic Bulletin & Review, 14(5), 779–804.",
    "Wagenmakers et al., 2010": "Wagenmakers, E.-J., Lodewyckx, T., Kuriyal, H., & Grasman, R. "
    "(2010). Bayesian hypothesis testing for psychologists: A tutorial on the Savage–Dickey "
    "method. Cognitive Psychology, 60(3), 158–189.",
    "Watanabe, 2010": "Watanabe, S. (2010). Asymptotic equivalence of Bayes cross validation and "
    "widely applicable information criterion in singular learning theory. Journal of Machine "
    "Learning Research, 11, 3571–3594.",
}


def cited_in(text: str) -> list[str]:
    """List the works that a text cites, and no others."""
    return [reference for citation, reference in REFERENCES.items() if citation in text]
