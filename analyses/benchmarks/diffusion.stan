// Delta with a diffusion and contaminants, non-centred, with Stan's own Wiener density.
data {
  int N;
  int T;
  array[N + 1] int bounds;
  array[T] int fresh, chosen, other;
  vector[T] reward, rt;
  real start;
  matrix[5, 3] priors;
}
parameters {
  vector[5] mu_offset;
  vector<lower=0>[5] sigma;
  array[N] vector[5] z;
}
model {
  vector[5] mu = priors[:, 1] + priors[:, 2] .* mu_offset;
  mu_offset ~ std_normal();
  sigma ~ normal(0, priors[:, 3]);
  for (s in 1:N) {
    vector[5] u = mu + sigma .* z[s];
    real alpha = Phi(u[1]);
    real drift = exp(u[2]);
    real threshold = exp(u[3]);
    real non_decision = exp(u[4]);
    real kept = log1m(Phi(u[5]));
    real stray = log(Phi(u[5]) / (2 * max(rt[(bounds[s] + 1):bounds[s + 1]])));
    vector[4] value;
    z[s] ~ std_normal();
    for (t in (bounds[s] + 1):bounds[s + 1]) {
      if (fresh[t]) value = rep_vector(start, 4);
      if (rt[t] > non_decision) {
        real rate = drift * (value[chosen[t]] - value[other[t]]);
        target += log_sum_exp(stray, kept + wiener_lpdf(rt[t] | threshold, non_decision, 0.5, rate));
      } else {
        target += stray;
      }
      value[chosen[t]] += alpha * (reward[t] - value[chosen[t]]);
    }
  }
}
